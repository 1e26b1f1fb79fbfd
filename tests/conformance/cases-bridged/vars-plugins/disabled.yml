disabled: '{{ inventory_hostname }} is disabled'
