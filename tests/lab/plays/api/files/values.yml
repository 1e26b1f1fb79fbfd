{colour: green, size: 5}
