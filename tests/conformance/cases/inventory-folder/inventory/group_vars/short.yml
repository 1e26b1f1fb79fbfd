w: file
