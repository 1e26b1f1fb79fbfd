{sum: "{{ 1 + 1 }}", port: "{{ number }}", number: 80}
