g: top
