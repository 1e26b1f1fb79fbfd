colour: blue
size: 1
word: unset
