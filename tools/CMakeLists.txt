# The commands. They use the public API alone.

tenon_glob_sources(shared_sources tools/common/*.c tools/check/*.c)
if(NOT shared_sources)
    return()
endif()
add_library(tenon_tools STATIC ${shared_sources})
target_include_directories(tenon_tools PUBLIC "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_tools PUBLIC $<$<NOT:$<BOOL:${MSVC}>>:m>)

function(tenon_add_command target name)
    tenon_glob_sources(sources tools/${name}/*.c)
    if(NOT sources OR NOT TARGET tenon)
        return()
    endif()
    add_executable(${target} ${sources})
    target_link_libraries(${target} PRIVATE tenon_tools tenon)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
    add_dependencies(${target} tenon_plugins)
    install(TARGETS ${target} RUNTIME DESTINATION bin)
endfunction()

tenon_add_command(run_check run_check)
tenon_add_command(tenon_cli tenon)
