{e: play yml}
