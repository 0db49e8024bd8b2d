//! Stands in for `mount-s3` in tests: the flags that the runner passes, on Mountpoint's own library.
//! It reaches only the loopback server in AWS_ENDPOINT_URL, and never asks for instance metadata.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::Parser;
use mountpoint_s3_client::config::AddressingStyle;
use mountpoint_s3_client::user_agent::UserAgent;
use mountpoint_s3_fs::data_cache::{CacheLimit, DataCacheConfig, DiskDataCacheConfig, ManagedCacheDir};
use mountpoint_s3_fs::fs::{CacheConfig, TimeToLive};
use mountpoint_s3_fs::fuse::config::{FuseOptions, FuseSessionConfig, MountPoint};
use mountpoint_s3_fs::memory::{CandidateSize, PagedPool};
use mountpoint_s3_fs::s3::config::{ClientConfig, PartConfig, Region, TargetThroughputSetting};
use mountpoint_s3_fs::s3::{Bucket, Prefix, S3Path, S3Personality};
use mountpoint_s3_fs::{MountpointConfig, Runtime, S3FilesystemConfig, Superblock, SuperblockConfig};

const MIB: usize = 1 << 20;
const IS_DAEMON: &str = "FLIPBENCH_TEST_IS_DAEMON";

#[derive(Parser)]
#[command(name = "mount-s3", version)]
struct Flags {
    bucket: String,
    directory: PathBuf,
    #[arg(long)]
    prefix: Prefix,
    #[arg(long)]
    region: String,
    #[arg(long)]
    expected_bucket_owner: Option<String>,
    #[arg(long)]
    allow_delete: bool,
    #[arg(long)]
    allow_overwrite: bool,
    #[arg(long, default_value_t = 16)]
    max_threads: usize,
    #[arg(long, default_value_t = 8 * MIB)]
    read_part_size: usize,
    #[arg(long, default_value_t = 8 * MIB)]
    write_part_size: usize,
    #[arg(long, default_value_t = 10)]
    maximum_throughput_gbps: u32,
    #[arg(long)]
    cache: Option<PathBuf>,
    #[arg(long, requires = "cache")]
    max_cache_size: Option<usize>,
    #[arg(long, default_value = "minimal")]
    metadata_ttl: TimeToLive,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    if std::env::var_os(IS_DAEMON).is_some() {
        return serve(flags);
    }
    let mut daemon = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(IS_DAEMON, "1")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .stdout(Stdio::piped())
        .spawn()?;
    let is_mounted = daemon.stdout.take().unwrap().read(&mut [0])? == 1;
    ensure!(is_mounted, "the daemon ended before it had mounted");
    Ok(())
}

fn serve(flags: Flags) -> Result<()> {
    let endpoint = std::env::var("AWS_ENDPOINT_URL")?;
    ensure!(endpoint.starts_with("http://127.0.0.1:"), "{endpoint} is not on this machine");
    std::env::var("AWS_ACCESS_KEY_ID")?;

    let path = S3Path::new(Bucket::new(flags.bucket)?, flags.prefix);
    let sizes = [MIB, flags.read_part_size, flags.write_part_size].map(CandidateSize::new);
    let pool = PagedPool::config().with_candidate_sizes(sizes).with_memory_limit(2048 * MIB).build();
    let client = ClientConfig {
        region: Region::new_user_specified(flags.region),
        endpoint_url: Some(endpoint),
        addressing_style: AddressingStyle::Path,
        dual_stack: false,
        transfer_acceleration: false,
        auth_config: Default::default(),
        requester_pays: false,
        expected_bucket_owner: flags.expected_bucket_owner,
        throughput_target: TargetThroughputSetting::User { gbps: flags.maximum_throughput_gbps.into() },
        bind: None,
        part_config: PartConfig::with_read_write_sizes(flags.read_part_size, flags.write_part_size),
        user_agent: UserAgent::new(None),
        tls_config: None,
    }
    .create_client(pool.clone(), Some(&path))?;

    let cache_folder = flags.cache.map(|parent| ManagedCacheDir::new_from_parent_with_cache_key(parent, None, true));
    let cache_folder = cache_folder.transpose()?;
    let disk_cache_config = cache_folder.as_ref().map(|folder| DiskDataCacheConfig {
        cache_directory: folder.as_path_buf(),
        block_size: MIB as u64,
        limit: flags.max_cache_size.map(|mib| CacheLimit::TotalSize { max_size: mib * MIB }).unwrap_or_default(),
    });
    let cache_config = CacheConfig::new(flags.metadata_ttl);
    let names = SuperblockConfig { cache_config: cache_config.clone(), s3_personality: S3Personality::Standard };
    let filesystem = S3FilesystemConfig {
        cache_config,
        allow_delete: flags.allow_delete,
        allow_overwrite: flags.allow_overwrite,
        ..Default::default()
    };
    let options =
        FuseOptions { read_only: false, auto_unmount: false, allow_root: false, allow_other: false, clone_fd: false };
    let fuse = FuseSessionConfig::new(MountPoint::new(&flags.directory)?, options, flags.max_threads)?;
    let runtime = Runtime::new(client.event_loop_group());
    let session =
        MountpointConfig::new(fuse, filesystem, DataCacheConfig { disk_cache_config, express_cache_config: None })?
            .create_fuse_session(Superblock::new(client.clone(), path, names), client, runtime, pool)?;
    println!("mounted");
    session.join()
}
