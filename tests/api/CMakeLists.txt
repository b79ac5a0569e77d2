ninefold_add_tests(api ninefold::ninefold)
