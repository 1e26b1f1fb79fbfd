d: {host: 1}
