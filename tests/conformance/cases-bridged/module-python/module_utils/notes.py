seen = []


def decorated(text):
    return f"<{text}>"
