/* Queues and fio jobs, simulated one I/O at a time, for queue_model.py. Times are in seconds. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct { int count, exponential, striped; double service; } Servers;
/* A rate of 0 is no rate. A job ends after `most_ios`, as it does when a fresh file is full. */
typedef struct { double iops, ramp, runtime, most_ios; } Job;
typedef struct { double time; int job; } Event;

/* A linear congruential generator with Knuth's constants, of which only the high bits are used. */
static double uniform(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return ((*state >> 11) + 0.5) / 9007199254740992.0;
}

static double exponential(uint64_t *state) { return -log(uniform(state)); }

/* Restores a heap whose first event has changed. */
static void sift_down(Event *heap, int count) {
    Event moved = heap[0];
    int place = 0;
    for (int child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1].time < heap[child].time;
        if (heap[child].time >= moved.time) break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

/* Returns when an I/O ends. Call it in the order in which they are sent. */
static double serve(const Servers *servers, Event *free_at, double sent, uint64_t *state) {
    Event *server = free_at + (servers->striped ? (int)(uniform(state) * servers->count) : 0);
    double done = server->time = fmax(server->time, sent) + servers->service * (servers->exponential ? exponential(state) : 1);
    if (!servers->striped) sift_down(free_at, servers->count);
    return done;
}

/* Writes the latencies of so many independent arrivals. */
void run_arrivals(const Servers *servers, uint64_t state, double iops, long ios, double *latencies) {
    Event *free_at = calloc(servers->count, sizeof *free_at);
    double sent = 0;
    for (long io = 0; io < ios; io++) {
        sent += exponential(&state) / iops;
        latencies[io] = serve(servers, free_at, sent, &state) - sent;
    }
    free(free_at);
}

/* Runs jobs of depth 1. Like fio's, each sends an I/O at once when its ramp is over.
   Writes each measured I/O's latency and job, and each job's measured time. Returns the I/Os, at most `room`. */
long run_jobs(const Servers *servers, uint64_t state, const Job *jobs, int count, int random_gaps, long room,
              double *latencies, int *owners, double *seconds) {
    Event *free_at = calloc(servers->count, sizeof *free_at), *waiting = calloc(count, sizeof *waiting);
    struct { double due, began, ios; } *runs = calloc(count, sizeof *runs);
    long ios = 0;
    for (int number = 0; number < count; number++) {
        waiting[number].job = number;
        runs[number].began = jobs[number].ramp ? INFINITY : 0;
        seconds[number] = jobs[number].runtime;
    }
    while (count && ios < room) {
        int number = waiting[0].job;
        const Job *job = jobs + number;
        double sent = waiting[0].time, done = serve(servers, free_at, sent, &state);
        if (job->iops) runs[number].due += (random_gaps ? exponential(&state) : 1) / job->iops;
        if (sent >= runs[number].began) {
            latencies[ios] = done - sent;
            owners[ios++] = number;
            runs[number].ios++;
        } else if (done >= job->ramp) {
            runs[number].due = runs[number].began = done;
        }
        waiting[0].time = fmax(done, runs[number].due);
        int is_full = runs[number].ios >= job->most_ios;
        if (is_full) seconds[number] = done - runs[number].began;
        if (is_full || waiting[0].time > runs[number].began + job->runtime) waiting[0] = waiting[--count];
        sift_down(waiting, count);
    }
    free(free_at);
    free(waiting);
    free(runs);
    return ios;
}
