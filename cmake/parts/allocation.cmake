# This test stands between our code and the allocator, to fail each allocation in turn.
if(TARGET test_allocation)
  foreach(function malloc calloc realloc reallocarray aligned_alloc strdup strndup)
    target_link_options(test_allocation PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()
