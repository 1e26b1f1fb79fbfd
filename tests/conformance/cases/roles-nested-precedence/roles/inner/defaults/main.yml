{d: id}
