{order: z}
