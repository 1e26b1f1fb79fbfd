also_in_a_file: file
