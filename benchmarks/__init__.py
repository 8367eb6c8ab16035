from fairjax import allocator

allocator.forgo_arrow_thread()  # As the command does.
