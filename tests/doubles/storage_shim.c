/* Storage with known behaviour, preloaded into real fio. See storage.py, which builds and configures it.
 *
 * Each operation is given the moment at which it ends, by a queue that all threads and processes share. The thread
 * sleeps until then. A busy machine wakes it late, so the thread's clock is set back by the delay, and its next sleep
 * is shorter. fio thus sees the planted times, and does not fall behind the real clock.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MAX_FOLDERS 32
#define MAX_SERVERS 256
#define MAX_FILES 65536
#define MAX_PENDING 1024
#define REST_SECONDS 0.1 /* A longer gap between operations is a rest, and no load. */
#define REAL(name) ({ static __typeof__(name) *found; found ? found : (found = dlsym(RTLD_NEXT, #name)); })

enum operation { READ, WRITE, SYNC, CREATE, STAT, DELETE, OPEN, OPERATIONS };

/* The fields of storage.Behaviour, in their order. */
struct behaviour {
    double service_ms, write_ms, sync_ms, create_ms, stat_ms, delete_ms, ms_per_mib, exponential, tail_share, tail_ms,
        servers, trial_noise, burst_ios, burst_speedup, refill_per_second, slow_after_seconds, slow_factor,
        recover_seconds, carry_over, carry_over_seconds, cpu_us, stall_ms, period_seconds, spell_seconds, spell_factor,
        open_ms, first_write_ms, random_channels, empty_sync_ms, compresses, stamp, blocks_submit;
};

struct device {
    long counts[OPERATIONS];
    double free_at[MAX_SERVERS], last_end, credits_spent, load_seconds, trial, trial_factor;
};

/* Shared by every fio, through a mapped file. It starts as zeros. A trial is known by the time its fio started. */
static struct {
    struct device devices[MAX_FOLDERS];
    double trial, left_factor, left_seconds, carried_factor, carried_until;
    char lock;
} *shared;

static struct folder {
    char path[PATH_MAX];
    struct behaviour behaviour;
    struct device *device;
} folders[MAX_FOLDERS];

static struct file {
    struct folder *folder;
    int syncs_writes, direct, dirty, stamped;
    double read_factor; /* Kept in the file's first bytes, by the run that wrote it. */
} files[MAX_FILES];

static int folder_count, preparing, owns_clock;
static double trial;
static __thread double lag;
static __thread unsigned short seed[3];
static __thread int pending_count;
static __thread struct pending {
    struct iocb *request;
    double end;
} pending[MAX_PENDING];

/* Time */

static double seconds(const struct timespec *time) { return time->tv_sec + time->tv_nsec / 1e9; }

static struct timespec to_timespec(double time) { return (struct timespec){time, (time - floor(time)) * 1e9}; }

static double read_clock(clockid_t clock) {
    struct timespec time;
    REAL(clock_gettime)(clock, &time);
    return seconds(&time);
}

static double now(void) { return read_clock(CLOCK_MONOTONIC) - lag; }

static void sleep_until(double end) {
    struct timespec time = to_timespec(end);
    if (end <= now()) return;
    while (read_clock(CLOCK_MONOTONIC) < end) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    if (owns_clock) lag = read_clock(CLOCK_MONOTONIC) - end;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!lag || clock != CLOCK_MONOTONIC) return REAL(clock_gettime)(clock, time);
    *time = to_timespec(now());
    return 0;
}

/* A job with a rate waits here. */
int nanosleep(const struct timespec *length, struct timespec *left) {
    if (!owns_clock) return REAL(nanosleep)(length, left);
    sleep_until(now() + seconds(length));
    return 0;
}

/* The model */

static double uniform(void) {
    if (!seed[0] && !seed[1] && !seed[2] && getentropy(seed, sizeof seed)) abort();
    return 1 - erand48(seed);
}

static double normal(void) { return sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform()); }

static double usual_ms(const struct behaviour *b, enum operation operation) {
    double times[] = {b->service_ms, b->write_ms, b->sync_ms, b->create_ms, b->stat_ms, b->delete_ms, b->open_ms};
    return times[operation];
}

static double service_seconds(const struct behaviour *b, enum operation operation, double ms) {
    if (b->exponential) ms *= -log(uniform());
    if (operation <= WRITE && uniform() <= b->tail_share) ms = b->tail_ms;
    return ms / 1000;
}

/* How many times slower the past makes an operation that arrives now. */
static double slowdown(const struct behaviour *b, struct device *device, double arrival) {
    if (shared->trial < trial) {
        shared->trial = trial;
        shared->carried_factor = shared->left_factor;
        shared->carried_until = arrival + shared->left_seconds;
    }
    shared->left_factor = b->carry_over;
    shared->left_seconds = b->carry_over_seconds;
    if (device->trial < trial) {
        device->trial = trial;
        device->trial_factor = exp(b->trial_noise * normal());
    }
    double factor = device->trial_factor, rest = arrival - device->last_end;
    if (arrival < shared->carried_until) factor *= shared->carried_factor;
    if (rest > REST_SECONDS) device->credits_spent = fmax(device->credits_spent - rest * b->refill_per_second, 0);
    if (rest > REST_SECONDS && rest > b->recover_seconds) device->load_seconds = 0;
    if (device->credits_spent + 1 <= b->burst_ios) {
        device->credits_spent += 1;
        factor /= b->burst_speedup;
    }
    if (device->load_seconds > b->slow_after_seconds) factor *= b->slow_factor;
    if (fmod(arrival, b->period_seconds) < b->spell_seconds) factor *= b->spell_factor;
    return factor;
}

/* When work ends that is ready to begin. A stall keeps it from beginning, or holds it up halfway. */
static double end_of_work(const struct behaviour *b, double ready, double length) {
    double stall = b->stall_ms / 1000, period_began = ready - fmod(ready, b->period_seconds);
    if (!stall) return ready + length;
    double end = fmax(ready, period_began + stall) + length;
    return end > period_began + b->period_seconds ? end + stall : end;
}

/* The idle server that was busy last, so that others stay free for threads that woke late; or the first to be idle. */
static double *choose_server(struct device *device, int servers, double arrival) {
    double *best = device->free_at;
    for (double *server = best + 1; server < device->free_at + servers; server++)
        if (*best > arrival ? *server < *best : *server <= arrival && *server > *best) best = server;
    return best;
}

/* Queues an operation, and returns when it will end. */
static double enqueue(struct folder *folder, enum operation operation, double ms, double arrival) {
    const struct behaviour *b = &folder->behaviour;
    struct device *device = folder->device;
    if (preparing) return arrival;
    double length = service_seconds(b, operation, ms), end = arrival;
    __atomic_add_fetch(&device->counts[operation], 1, __ATOMIC_RELAXED);
    if (length) {
        /* A fio that is killed may die holding the lock, so it is taken anyway after a second. */
        while (__atomic_test_and_set(&shared->lock, __ATOMIC_ACQUIRE) && now() < arrival + 1) sched_yield();
        length *= slowdown(b, device, arrival);
        end = end_of_work(b, arrival, length);
        if (b->servers) {
            int drawn = (1 - uniform()) * b->servers;
            double *server = b->random_channels ? device->free_at + drawn : choose_server(device, b->servers, arrival);
            end = *server = end_of_work(b, fmax(*server, arrival), length);
        }
        if (end > device->last_end) {
            device->load_seconds += end - (arrival - device->last_end > REST_SECONDS ? arrival : device->last_end);
            device->last_end = end;
        }
        __atomic_clear(&shared->lock, __ATOMIC_RELEASE);
    }
    if (b->cpu_us && (length || operation <= WRITE)) {
        double burnt = read_clock(CLOCK_THREAD_CPUTIME_ID) + b->cpu_us / 1e6;
        while (read_clock(CLOCK_THREAD_CPUTIME_ID) < burnt) continue;
    }
    return end;
}

/* Set-up */

__attribute__((constructor)) static void start(int count, char **arguments) {
    const char *home = getenv("TEST_STORAGE");
    char name[PATH_MAX];
    if (!home || strcmp(program_invocation_short_name, "fio")) return;
    for (int index = 1; index < count; index++) {
        preparing |= strstr(arguments[index], "/prepare-") != NULL;
        owns_clock |= !strcmp(arguments[index], "--clocksource=clock_gettime");
    }
    trial = now();
    setpriority(PRIO_PROCESS, 0, -15); /* Where that is allowed, threads wake more nearly in order. */
    snprintf(name, sizeof name, "%s/state", home);
    int state = REAL(open64)(name, O_RDWR);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, state, 0);
    if (shared == MAP_FAILED) abort();
    REAL(close)(state);
    for (; folder_count < MAX_FOLDERS; folder_count++) {
        struct folder *folder = &folders[folder_count];
        int device;
        snprintf(name, sizeof name, "%s/folder-%d", home, folder_count);
        FILE *file = fopen(name, "r");
        if (!file) break;
        if (fscanf(file, "%4095[^\n] %d", folder->path, &device) != 2) abort();
        for (size_t field = 0; field < sizeof(struct behaviour) / sizeof(double); field++)
            if (fscanf(file, "%lf", (double *)&folder->behaviour + field) != 1) abort();
        folder->device = &shared->devices[device];
        fclose(file);
    }
}

static struct folder *folder_of_path(const char *path) {
    char here[PATH_MAX];
    if (!folder_count || (path[0] != '/' && !(path = getcwd(here, sizeof here)))) return NULL;
    for (struct folder *folder = folders; folder < folders + folder_count; folder++) {
        size_t length = strlen(folder->path);
        if (!strncmp(path, folder->path, length) && (path[length] == '/' || !path[length])) return folder;
    }
    return NULL;
}

static struct folder *folder_of(int fd) { return fd >= 0 && fd < MAX_FILES ? files[fd].folder : NULL; }

/* Metadata. The real call's own time is part of the planted time. */

#define TIMED(operation, path, call) ({ \
    struct folder *within = folder_of_path(path); \
    double end = within ? enqueue(within, operation, usual_ms(&within->behaviour, operation), now()) : 0; \
    int result = call, error = errno; \
    if (within) sleep_until(end); \
    errno = error; \
    result; })

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    struct folder *folder = folder_of_path(path);
    if (!folder) return REAL(open64)(path, flags, mode);
    int plain = flags & ~(O_DIRECT | O_SYNC), creates = flags & O_CREAT && access(path, F_OK);
    int fd = TIMED(creates ? CREATE : OPEN, path, REAL(open64)(path, plain, mode));
    if (fd < 0 || fd >= MAX_FILES) return fd;
    files[fd] = (struct file){folder, flags & O_DSYNC, flags & O_DIRECT};
    if (REAL(pread64)(fd, &files[fd].read_factor, sizeof(double), 0) < 1 || !files[fd].read_factor)
        files[fd].read_factor = 1;
    return fd;
}

int close(int fd) {
    if (folder_of(fd)) files[fd].folder = NULL;
    return REAL(close)(fd);
}

int stat64(const char *path, struct stat64 *out) { return TIMED(STAT, path, REAL(stat64)(path, out)); }
int lstat64(const char *path, struct stat64 *out) { return TIMED(STAT, path, REAL(lstat64)(path, out)); }
int unlink(const char *path) { return TIMED(DELETE, path, REAL(unlink)(path)); }
int statx(int base, const char *path, int flags, unsigned mask, struct statx *out) {
    return TIMED(STAT, path, REAL(statx)(base, path, flags, mask, out));
}

/* Data. None is moved, so that the real disk has no say: a write only makes its file long enough. */

/* The share of a buffer that is not zeros, from a sample of it. `data` is NULL for vectors. */
static double incompressible_share(const char *data, size_t bytes) {
    size_t sampled = 0, others = 0;
    for (size_t at = 0; data && at < bytes && at < 65536; at += 7, sampled++) others += data[at] != 0;
    return sampled ? fmax((double)others / sampled, 0.1) : 1;
}

static double begin_write(int fd, const void *data, size_t bytes, off_t offset) {
    struct file *file = &files[fd];
    const struct behaviour *b = &file->folder->behaviour;
    struct stat64 status;
    double arrival = now(), share = b->compresses ? incompressible_share(data, bytes) : 1;
    int extends = !fstat64(fd, &status) && status.st_size < offset + (off_t)bytes;
    double ms = (extends ? b->first_write_ms : b->write_ms) + b->ms_per_mib * bytes / 1048576;
    double end = enqueue(file->folder, WRITE, ms * share, arrival), read_factor = share * b->stamp;
    if (extends) REAL(pwrite64)(fd, "", 1, offset + bytes - 1);
    if (!file->stamped && read_factor != file->read_factor) REAL(pwrite64)(fd, &read_factor, sizeof read_factor, 0);
    file->stamped = 1;
    file->dirty = !file->syncs_writes;
    return file->syncs_writes ? enqueue(file->folder, SYNC, b->sync_ms, end) : end;
}

static double begin_io(int fd, enum operation operation, const void *data, size_t bytes, off_t offset) {
    struct file *file = &files[fd];
    const struct behaviour *b = &file->folder->behaviour;
    if (operation == WRITE) return begin_write(fd, data, bytes, offset);
    double ms = (b->service_ms + b->ms_per_mib * bytes / 1048576) * file->read_factor;
    if (operation == SYNC) {
        ms = file->dirty ? b->sync_ms : b->empty_sync_ms;
        file->dirty = 0;
    }
    return enqueue(file->folder, operation, ms, now());
}

/* An offset of -1 is the file's own position. */
static ssize_t do_io(int fd, enum operation operation, const void *data, size_t bytes, off_t offset) {
    if (offset < 0) offset = lseek(fd, bytes, SEEK_CUR) - (off_t)bytes;
    sleep_until(begin_io(fd, operation, data, bytes, offset));
    return bytes;
}

static size_t total(const struct iovec *parts, int count) {
    size_t bytes = 0;
    while (count--) bytes += parts[count].iov_len;
    return bytes;
}

#define IO(operation, data, bytes, offset, call) return folder_of(fd) ? do_io(fd, operation, data, bytes, offset) : call

ssize_t read(int fd, void *to, size_t n) { IO(READ, to, n, -1, REAL(read)(fd, to, n)); }
ssize_t write(int fd, const void *from, size_t n) { IO(WRITE, from, n, -1, REAL(write)(fd, from, n)); }
ssize_t pread64(int fd, void *to, size_t n, off_t at) { IO(READ, to, n, at, REAL(pread64)(fd, to, n, at)); }
ssize_t pwrite64(int fd, const void *from, size_t n, off_t at) {
    IO(WRITE, from, n, at, REAL(pwrite64)(fd, from, n, at));
}
ssize_t readv(int fd, const struct iovec *v, int n) { IO(READ, NULL, total(v, n), -1, REAL(readv)(fd, v, n)); }
ssize_t writev(int fd, const struct iovec *v, int n) { IO(WRITE, NULL, total(v, n), -1, REAL(writev)(fd, v, n)); }
ssize_t preadv64(int fd, const struct iovec *v, int n, off_t at) {
    IO(READ, NULL, total(v, n), at, REAL(preadv64)(fd, v, n, at));
}
ssize_t pwritev64(int fd, const struct iovec *v, int n, off_t at) {
    IO(WRITE, NULL, total(v, n), at, REAL(pwritev64)(fd, v, n, at));
}
ssize_t preadv64v2(int fd, const struct iovec *v, int n, off_t at, int flags) {
    IO(READ, NULL, total(v, n), at, REAL(preadv64v2)(fd, v, n, at, flags));
}
ssize_t pwritev64v2(int fd, const struct iovec *v, int n, off_t at, int flags) {
    IO(WRITE, NULL, total(v, n), at, REAL(pwritev64v2)(fd, v, n, at, flags));
}
int fsync(int fd) { IO(SYNC, NULL, 0, 0, REAL(fsync)(fd)); }
int fdatasync(int fd) { IO(SYNC, NULL, 0, 0, REAL(fdatasync)(fd)); }

/* libaio. Each of fio's jobs is one thread, with one context. */

int io_submit(aio_context_t context, long count, struct iocb **requests) {
    if (!count || !folder_of(requests[0]->aio_fildes)) return REAL(io_submit)(context, count, requests);
    if (pending_count + count > MAX_PENDING) return -EAGAIN;
    for (long index = 0; index < count; index++) {
        struct iocb *request = requests[index];
        int code = request->aio_lio_opcode;
        enum operation operation = code == IOCB_CMD_PREAD ? READ : code == IOCB_CMD_PWRITE ? WRITE : SYNC;
        int fd = request->aio_fildes;
        double end = begin_io(fd, operation, (void *)request->aio_buf, request->aio_nbytes, request->aio_offset);
        /* As in the kernel, buffered I/O is done within this call. */
        if ((!files[fd].direct || files[fd].folder->behaviour.blocks_submit) && operation != SYNC) sleep_until(end);
        pending[pending_count++] = (struct pending){request, end};
    }
    return count;
}

int io_getevents(aio_context_t context, long least, long most, struct io_event *events, struct timespec *timeout) {
    if (!pending_count) return REAL(io_getevents)(context, least, most, events, timeout);
    long count = 0;
    while (count < most && pending_count) {
        struct pending *first = pending;
        for (struct pending *other = pending; other < pending + pending_count; other++)
            if (other->end < first->end) first = other;
        if (count >= least && first->end > now()) break;
        sleep_until(first->end);
        events[count++] = (struct io_event){.obj = (__u64)first->request, .res = first->request->aio_nbytes};
        *first = pending[--pending_count];
    }
    return count;
}
