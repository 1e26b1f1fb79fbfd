enabled: '{{ inventory_hostname }} is enabled'
