gv: from file
