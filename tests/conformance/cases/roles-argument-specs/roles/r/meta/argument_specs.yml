argument_specs:
  main:
    short_description: Main
    options:
      size: {type: int, required: true}
      colour: {choices: [red, blue], default: red}
      names: {type: list, elements: str}
      flag: {type: bool}
      nested: {type: dict, options: {port: {type: int, required: true}}}
  other:
    options: {need: {required: true}}
