name_part: web
