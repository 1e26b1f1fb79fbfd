{lazy: "{{ base }}!", m: {a: 1}}
