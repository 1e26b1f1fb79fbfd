{d: dep, dep: default}
