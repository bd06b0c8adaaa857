cmake_minimum_required(VERSION 3.10)
project(side_by_side C)
find_package(MPI REQUIRED COMPONENTS C)
add_executable(hello ../hello.c)
target_link_libraries(hello MPI::MPI_C)

enable_testing()
foreach(name one two)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS}
    bash ${CMAKE_CURRENT_SOURCE_DIR}/meet.sh $<TARGET_FILE:hello>)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "rank 1 of 2" TIMEOUT 30)
endforeach()
