ninefold_add_tests(io ninefold_jobs)
