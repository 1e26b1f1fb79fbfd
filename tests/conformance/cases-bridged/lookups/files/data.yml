key: from a file
