title: Hello from hostwright
pages: [about, status]
settings: {port: 8080, workers: 2}
