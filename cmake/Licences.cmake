# The licences of the libraries that travel with an installation or a wheel.

# Sets <out> to the licence files of the conda package in <prefix> that owns <file>, if there is one.
function(tenon_find_conda_licences out prefix file)
    file(RELATIVE_PATH owned "${prefix}" "${file}")
    file(GLOB records "${prefix}/conda-meta/*.json")
    foreach(record IN LISTS records)
        file(READ "${record}" json)
        string(FIND "${json}" "\"${owned}\"" position)
        if(position GREATER -1)
            string(JSON package ERROR_VARIABLE absent GET "${json}" extracted_package_dir)
            file(GLOB_RECURSE licences "${package}/info/licenses/*")
            set(${out} "${licences}" PARENT_SCOPE)
        endif()
    endforeach()
endfunction()

# Sets <out> to a library's licence files, from the nearest prefix above it that has any.
function(tenon_find_licences out file soname)
    string(TOLOWER ${soname} soname)
    string(REPLACE ".so." "" debian_name ${soname})
    string(REGEX REPLACE "^lib(.*)\\.so.*" "\\1" name ${soname})
    string(REPLACE dnnl dnn name ${name}) # Its folder may also be called onednn.
    cmake_path(GET file PARENT_PATH prefix)
    set(licences "")
    while(NOT licences AND NOT prefix STREQUAL "/")
        file(GLOB licences "${prefix}/share/doc/*${debian_name}*/copyright"
            "${prefix}/share/doc/*${name}*/LICENSE*" "${prefix}/share/doc/*${name}*/THIRD-PARTY*"
            "${prefix}/share/licenses/*${name}*/LICENSE*")
        if(NOT licences)
            tenon_find_conda_licences(licences "${prefix}" "${file}")
        endif()
        cmake_path(GET prefix PARENT_PATH prefix)
    endwhile()
    set(${out} "${licences}" PARENT_SCOPE)
endfunction()

# Installs them in share/tenon/licenses/<soname>, with the common texts that Debian's refer to.
function(tenon_bundle_licence file soname)
    tenon_find_licences(licences "${file}" ${soname})
    if(NOT licences)
        message(STATUS "Found no licence to install with ${soname}: add it before passing that on")
    endif()
    foreach(licence IN LISTS licences)
        file(READ "${licence}" text)
        string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" common "${text}")
        list(REMOVE_DUPLICATES common)
        foreach(path IN LISTS licence common)
            cmake_path(GET path FILENAME name)
            file(REAL_PATH "${path}" path)
            install(FILES "${path}" DESTINATION share/tenon/licenses/${soname} RENAME ${name} OPTIONAL)
        endforeach()
    endforeach()
endfunction()
