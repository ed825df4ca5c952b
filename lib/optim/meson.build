lib_sources += files('adam.c', 'soap.c', 'dual.c', 'dual_network.c', 'dual_review.c')
