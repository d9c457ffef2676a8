name: steward
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Steward authors
license: MIT
description: |
  Job scheduler and web admin for Redis
  Runs key purges, prize draws and tag-index rebuilds from a browser,
  a schedule or an event.
depends: ["redis-server (>= 5:7.0) | valkey-server", adduser]
contents:
  - { src: "${BUILT}/admin", dst: /usr/bin/steward-admin, expand: true }
  - { src: "${BUILT}/scheduler", dst: /usr/bin/steward-scheduler, expand: true }
  - { src: packaging/steward-admin.service, dst: /lib/systemd/system/steward-admin.service }
  - { src: packaging/steward-scheduler.service, dst: /lib/systemd/system/steward-scheduler.service }
  - { src: packaging/steward.env, dst: /etc/steward/steward.env, type: "config|noreplace", file_info: { mode: 0640 } }
  - { src: LICENSE, dst: /usr/share/doc/steward/copyright }
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
