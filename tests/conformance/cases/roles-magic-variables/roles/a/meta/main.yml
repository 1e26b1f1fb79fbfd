{galaxy_info: {author: x}, dependencies: [dep]}
