dependencies: [db]
