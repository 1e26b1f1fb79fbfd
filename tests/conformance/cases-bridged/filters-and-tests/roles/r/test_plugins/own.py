class TestModule:
    def tests(self):
        return {"longer_than": lambda text, length: len(text) > length}
