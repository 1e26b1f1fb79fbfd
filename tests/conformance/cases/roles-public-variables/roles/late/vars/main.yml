late: 1
