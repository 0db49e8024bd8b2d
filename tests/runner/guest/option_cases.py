"""Values of `mount.options` that between them have every allowed option, for the guest to mount with."""

_DISK = [
    "noatime,nodiratime,lazytime,dirsync,sync",
    "relatime,diratime,nolazytime,async",
    "strictatime",
]
BY_FILESYSTEM = {
    "nfs": [
        "noatime,sync,soft,timeo=50,retrans=3,acregmin=1,acregmax=2,acdirmin=4,acdirmax=5,lookupcache=none,nordirplus,"
        "noresvport,write=eager",
        "relatime,async,hard,ac,acregmin=3,acregmax=60,acdirmin=30,acdirmax=60,lookupcache=all,rdirplus,resvport,"
        "write=lazy",
        "noac,lookupcache=pos,write=wait",
    ],
    "cifs": [
        "vers=2.1,cache=none,hard,rsize=65536,wsize=32768,bsize=65536,actimeo=5,closetimeo=2,nostrictsync,nobrl,nolease",
        "vers=3.0,cache=loose,soft,actimeo=0,closetimeo=0,strictsync,brl,mfsymlinks",
        "vers=3.1.1,cache=strict",
    ],
    "ext4": [
        f"{_DISK[0]},data=journal,commit=30,nobarrier,discard,nodelalloc,noauto_da_alloc",
        f"{_DISK[1]},data=ordered,commit=5,barrier,nodiscard,delalloc,auto_da_alloc",
        f"{_DISK[2]},data=writeback",
    ],
    "xfs": [
        f"{_DISK[0]},logbufs=4,logbsize=262144,allocsize=1048576,inode32,discard,largeio,wsync",
        f"{_DISK[1]},logbufs=8,logbsize=32768,allocsize=65536,inode64,nodiscard,nolargeio",
        _DISK[2],
    ],
    "btrfs": [
        f"{_DISK[0]},compress=no,nodatacow,nodatasum,autodefrag,commit=15,nobarrier,discard,flushoncommit",
        f"{_DISK[1]},compress=zstd:3,datacow,datasum,noautodefrag,commit=30,barrier,nodiscard,noflushoncommit",
        f"{_DISK[2]},compress-force=lzo,discard=async",
    ],
}
