//! Python's regular expressions, for filters and modules.
