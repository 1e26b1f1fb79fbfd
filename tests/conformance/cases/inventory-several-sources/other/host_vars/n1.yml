w: host
