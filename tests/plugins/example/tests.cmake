# The test installs these.
add_dependencies(plugins.example.out_of_tree qrt qrt_cli qrt_man_page)
