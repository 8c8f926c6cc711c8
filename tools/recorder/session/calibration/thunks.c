#include "session/calibration/thunks.h"

#include <fnmatch.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/landing.h"
#include "arch/thunk_builds.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "base/signals.h"
#include "probes/hooks.h"
#include "probes/probes.h"
#include "symbols/user_frames.h"

/* Turns are short, so that most are not preempted: a guest cannot tell which ones were. */
#define TURNS 31
#define TURN_NS (500 * MICROSECOND)
#define SIZING_RUNS 12
#define SAMPLES 500 /* of each body */
#define FREQUENCY 14983
#define LONGEST_SAMPLING_NS (200 * MILLISECOND) /* for a kernel that allows no such frequency */
/* An emulator takes a hundred times as long for a sample, but far more of them are in thunks. */
#define EMULATED_SAMPLES 200
#define EMULATED_FREQUENCY 1999

struct turn {
	int64_t plain_ns, thunked_ns;
};

/* One body in one form. The child processes fill in the first half, and the recorder the rest. */
struct trial {
	struct turn turns[TURNS];
	uint64_t passes;	  /* through the thunk, in a turn */
	int64_t start_ns, end_ns; /* of its sampling */
	int samples, inside, first, second;
};

/* The form that is being measured, with a trial for each body. */
static const struct thunk_build *thunked;
static struct trial *trials;

#define for_each_build(build)                                               \
	for (const struct thunk_build *const *build = __start_thunk_builds; \
	     build < __stop_thunk_builds; build++)

static const struct thunk_build *build_named(const char *name)
{
	for_each_build(build)
		if (!strcmp((*build)->form.name, name))
			return *build;
	return allocated(NULL);
}

static bool kernel_uses(const struct thunk_form *form)
{
	auto_free char *path =
		text_of("/sys/devices/system/cpu/vulnerabilities/%s", form->file ?: "");
	bool uses = false;
	glob_t found;

	if (!form->file || glob(path, GLOB_BRACE, NULL, &found))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_free char *text = read_text(found.gl_pathv[i]);

		uses |= text && !fnmatch(form->text, text, 0);
	}
	globfree(&found);
	return uses;
}

static bool only_programs_use(const struct thunk_form *form)
{
	return form->in_programs && !kernel_uses(form);
}

static int64_t time_runs(const struct thunk_body *body, long runs)
{
	int64_t start_ns = now_ns();

	while (runs--)
		body->run();
	return now_ns() - start_ns;
}

static uint64_t passes_in(int number, long runs)
{
	const struct thunk_build *counting = build_named("counting");
	uint64_t returns, branches;

	counting->bodies[number].prepare();
	time_runs(&counting->bodies[number], SIZING_RUNS);
	returns = *counting->returns;
	branches = *counting->branches;
	time_runs(&counting->bodies[number], runs);
	return thunked->form.on_returns * (*counting->returns - returns) +
	       thunked->form.on_branches * (*counting->branches - branches);
}

/* Both builds make the same number of runs throughout, and so meet the same data. */
static void time_body(int number)
{
	const struct thunk_body *with = &thunked->bodies[number];
	const struct thunk_body *without = &build_named("plain")->bodies[number];
	struct trial *trial = &trials[number];
	int64_t least_ns = FOR_EVER;
	long runs;

	without->prepare();
	time_runs(without, SIZING_RUNS);
	with->prepare();
	for (int i = 0; i < SIZING_RUNS; i++) {
		int64_t took_ns = time_runs(with, 1);

		least_ns = MIN(least_ns, took_ns);
	}
	runs = 1 + TURN_NS / MAX(least_ns, MICROSECOND);
	for (struct turn *turn = trial->turns; turn < trial->turns + TURNS; turn++) {
		turn->plain_ns = time_runs(without, runs);
		turn->thunked_ns = time_runs(with, runs);
	}
	trial->passes = passes_in(number, runs);
}

static int frequency(void)
{
	return allowed_frequency(arch.is_emulated() ? EMULATED_FREQUENCY : FREQUENCY);
}

static void sample_body(int number)
{
	const struct thunk_body *body = &thunked->bodies[number];
	int64_t wanted = arch.is_emulated() ? EMULATED_SAMPLES : SAMPLES;
	int64_t until_ns, length_ns = MIN(wanted * SECOND / frequency(), LONGEST_SAMPLING_NS);

	if (!number && !probes_adopt_self(ROLE_COMMAND, false))
		_exit(1);
	body->prepare();
	time_runs(body, SIZING_RUNS);
	until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + length_ns;
	trials[number].end_ns = FOR_EVER;
	trials[number].start_ns = now_ns();
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		time_runs(body, SIZING_RUNS);
	trials[number].end_ns = now_ns();
}

static void count_sample(struct trial *trial, const struct sample_record *sample)
{
	uint8_t wanted = thunked->form.on_returns ? SAMPLE_AFTER_RETURN : SAMPLE_AFTER_BRANCH;
	const char *address = (const char *)sample->addresses[0];
	uint8_t flags;

	trial->samples++;
	if (sample->flags || !sample->user_frames)
		return;
	flags = arch_landing(sample->addresses[0], surroundings_of(sample)).flags;
	if (address >= thunked->thunks_start && address < thunked->thunks_end)
		trial->inside++;
	else if (flags == wanted)
		trial->first++;
	else if (flags == (wanted | SAMPLE_ONE_FURTHER))
		trial->second++;
}

static void take_record(const void *record, size_t bytes)
{
	const struct sample_record *sample = record;

	for (struct trial *trial = trials; trial < trials + THUNK_BODIES; trial++)
		if (sample->type == RECORD_SAMPLE && trial->start_ns &&
		    (int64_t)sample->time_ns >= trial->start_ns &&
		    (int64_t)sample->time_ns <= trial->end_ns)
			count_sample(trial, sample);
}

static void try_in_child(int cpu, void (*try_body)(int number))
{
	pid_t child = check(fork(), "fork");
	cpu_set_t cpus;
	int status;

	if (!child) {
		CPU_ZERO(&cpus);
		CPU_SET(cpu, &cpus);
		if (setpgid(0, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
		    sched_setaffinity(0, sizeof(cpus), &cpus))
			_exit(1);
		for (int body = 0; body < THUNK_BODIES; body++)
			try_body(body);
		_exit(0);
	}
	while (!check(waitpid(child, &status, WNOHANG), "wait for the thunks' calibration")) {
		pause_ns(10 * MILLISECOND);
		probes_consume();
	}
	probes_consume();
	fail_if_interrupted();
	if (status)
		fail(FAILED, "the calibration of the thunk '%s' failed: try --no-calibration",
		     thunked->form.name);
}

/* The part of the thunked time that the plain build does without. */
static double share_of(const struct turn *turn)
{
	return 1 - (double)turn->plain_ns / MAX(turn->thunked_ns, 1);
}

static int by_share(const void *a, const void *b)
{
	return (share_of(a) > share_of(b)) - (share_of(a) < share_of(b));
}

/* `pages` keeps the line apart from those of the loops, which have 0 or more. */
static json_t *line_of(const char *body, struct trial *trial)
{
	const struct turn *middle = &trial->turns[TURNS / 2];
	json_int_t passes = MAX(trial->passes, 1);

	qsort(trial->turns, TURNS, sizeof(*trial->turns), by_share);
	return json_pack("{ss si sb sf sI s{} s{ss ss sb sf si si si si}}", "loop", "thunk",
			 "pages", -1, "traced", false, "each_ns",
			 (double)(middle->thunked_ns - middle->plain_ns) / passes, "iterations",
			 passes, "ledger", "thunk", "form", thunked->form.name, "body", body,
			 "in_cycles", has_cycle_counter(), "share", share_of(middle), "samples",
			 trial->samples, "inside", trial->inside, "first", trial->first, "second",
			 trial->second);
}

static void measure_form(const struct calibration *c)
{
	json_auto_t *lost = json_object(); /* lost samples thin out all kinds alike */
	size_t bytes = THUNK_BODIES * sizeof(*trials);

	trials = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	check(trials == MAP_FAILED ? -1 : 0, "map memory");
	try_in_child(c->choice.cpu, time_body);
	hooks_aim_calibration(c->choice.cpu, frequency());
	probes_attach(IN(PASS_SAMPLE) | CALIBRATING, take_record);
	try_in_child(c->choice.cpu, sample_body);
	probes_detach(lost);
	/* No run-time mode changes where a sample lands, so one measurement serves them all. */
	for (int mode = 0; mode < c->mode_count; mode++)
		for (int body = 0; body < THUNK_BODIES; body++)
			lines_add(c, &c->modes[mode],
				  line_of(thunked->bodies[body].name, &trials[body]));
	check(munmap(trials, bytes), "unmap memory");
}

static void measure_forms(const struct calibration *c, bool (*is_chosen)(const struct thunk_form *))
{
	for_each_build(build) {
		thunked = *build;
		if (is_chosen(&thunked->form))
			measure_form(c);
	}
}

/* perf's samples do not say where they landed. */
static bool can_price(const struct options *o, bool (*is_chosen)(const struct thunk_form *))
{
	for_each_build(build)
		if (is_chosen(&(*build)->form))
			return o->passes & IN(PASS_SAMPLE) && !o->perf_sampler;
	return false;
}

static void measure_kernel_forms(const struct calibration *c)
{
	measure_forms(c, kernel_uses);
}

static bool wants_kernel_forms(const struct options *o)
{
	return can_price(o, kernel_uses);
}

static void measure_program_forms(const struct calibration *c)
{
	measure_forms(c, only_programs_use);
}

/* An attached recording is calibrated before its first sample. */
static bool wants_program_forms(const struct options *o)
{
	return (o->attach.type || user_frames_had_thunks()) && can_price(o, only_programs_use);
}

const struct calibration_group kernel_thunks = { "kernel_thunks", 1, 0.5, measure_kernel_forms,
						 wants_kernel_forms };
const struct calibration_group program_thunks = { "program_thunks", 1, 0.5, measure_program_forms,
						  wants_program_forms };
