from_role: kept
