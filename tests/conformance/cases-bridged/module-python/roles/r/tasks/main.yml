- of_role: {data: {n: 12345678901234567890123, f: 1.5, none: null, text: "é \"q\" \\", list: [true]}}
  register: typed
