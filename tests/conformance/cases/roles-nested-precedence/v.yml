c: included
