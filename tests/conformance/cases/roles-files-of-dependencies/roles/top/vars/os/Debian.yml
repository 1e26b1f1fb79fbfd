os: debian
