# The Debian package that `cpack` makes. dpkg-shlibdeps adds the libraries to its dependencies.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The sbx-lua developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "\
The sbx-lua program with its suites and agents, the module sbx for Lua 5.4,
and the C libraries libsbx and libsbx-lua with their headers.")

set(for_suites ca-certificates git lua-argparse)
set(for_base_images debian-archive-keyring mmdebstrap)
set(for_local_engine buildah slirp4netns uidmap)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS
  libarchive13 ${for_suites} ${for_base_images} ${for_local_engine})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lua5.4, git-lfs")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "docker.io | podman, liblua5.4-dev")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

include(CPack)
