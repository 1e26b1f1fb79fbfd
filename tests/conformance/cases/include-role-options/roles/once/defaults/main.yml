imported: seen
