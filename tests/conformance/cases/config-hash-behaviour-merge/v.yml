d: {included: 1}
