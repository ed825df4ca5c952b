lib_sources += files('adam.c', 'dual.c', 'dual_network.c', 'dual_review.c')
