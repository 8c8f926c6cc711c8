#include "probes/hooks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/messages.h"
#include "base/perf_events.h"
#include "probes/perf_hooks.h"
#include "probes/kvm_hooks.h"
#include "probes/skeleton.h"
#include "probes/syscall_hooks.h"
#include "probes/system_totals.h"
#include "probes/tick_probe.h"

struct hook {
	const char *program;
	unsigned int passes;
	void (*attach)(struct bpf_program *program);
};

static struct kerntax_bpf *bpf;
static const struct options *options;
static struct bpf_link **links;
static size_t link_count;

static void keep(struct bpf_link *link, struct bpf_program *program)
{
	if (!link)
		fail(FAILED, "the kernel refused to attach %s (%s): %s. See `kerntax status`",
		     bpf_program__name(program), bpf_program__section_name(program),
		     strerror(errno));
	links = allocated(reallocarray(links, link_count + 1, sizeof(*links)));
	links[link_count++] = link;
}

static void by_section(struct bpf_program *program)
{
	keep(syscall_hooks_attach(program), program);
}

static void if_present(struct bpf_program *program)
{
	struct bpf_link *link = bpf_program__attach(program);

	if (link || errno != ENOENT)
		keep(link, program);
}

static void on_locks(struct bpf_program *program)
{
	size_t links_before = link_count;

	system_totals_learn_locks();
	if_present(program);
	if (link_count > links_before)
		system_totals_see_locks();
}

static void on_vectors(struct bpf_program *program, bool is_entry)
{
	for (const struct vector *vector = arch.vectors; vector->name; vector++) {
		auto_free char *name = NULL;
		struct bpf_link *link;

		if (!vector->tracepoint || (vector->in_handler && !is_entry))
			continue;
		name = text_of("%s_%s", vector->tracepoint, is_entry ? "entry" : "exit");
		link = bpf_program__attach_raw_tracepoint(program, name);
		/* Which vectors exist depends on the kernel's configuration. */
		if (link || errno != ENOENT)
			keep(link, program);
	}
}

static void on_irq_entries(struct bpf_program *program)
{
	on_vectors(program, true);
}

static void on_irq_exits(struct bpf_program *program)
{
	by_section(program);
	on_vectors(program, false);
}

static void on_user_faults(struct bpf_program *program)
{
	attach_to_faults(program, true, keep);
}

static void on_kernel_faults(struct bpf_program *program)
{
	attach_to_faults(program, false, keep);
}

static void on_minor_faults(struct bpf_program *program)
{
	attach_on_each_cpu(program, software_event(PERF_COUNT_SW_PAGE_FAULTS_MIN, 1), keep);
}

static void on_major_faults(struct bpf_program *program)
{
	attach_on_each_cpu(program, software_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1), keep);
}

static struct {
	int cpu, frequency;
} aim;

void hooks_aim_calibration(int cpu, int frequency)
{
	aim.cpu = cpu;
	aim.frequency = frequency;
}

static void on_sampling_clock(struct bpf_program *program)
{
	struct perf_event_attr event = sampling_event(aim.frequency ?: options->frequency);

	if (aim.frequency)
		keep(bpf_program__attach_perf_event(
			     program,
			     check(open_perf_event(&event, -1, aim.cpu), "open a perf event")),
		     program);
	else
		attach_on_each_cpu(program, event, keep);
	aim.frequency = 0;
}

static void on_kvm(struct bpf_program *program)
{
	kvm_hooks_attach(bpf, options);
}

static void on_tick_source(struct bpf_program *program)
{
	char *paths[MAX_COMMANDS];
	int count = tick_probe_files(options, paths);

	for (int i = 0; i < count; i++) {
		keep(tick_probe_attach(program, &options->tick, paths[i]), program);
		free(paths[i]);
	}
}

/* In order of attachment, which is the order in which programs on one tracepoint run. */
static const struct hook hooks[] = {
	{ "on_new_task", TRACED_PASSES, by_section },
	{ "on_rename", TRACED_PASSES, by_section },
	{ "on_free", TRACED_PASSES & ~IN(PASS_LEDGER), by_section },
	{ "adopt_on_switch", TRACED_PASSES, by_section },
	{ "adopt_on_move", TRACED_PASSES, by_section },
	{ "tick_on_syscall", TRACED_PASSES & ~(IN(PASS_TAX) | IN(PASS_OFFCPU)), by_section },
	{ "tick_on_uprobe", TRACED_PASSES & ~(IN(PASS_TAX) | IN(PASS_OFFCPU)), on_tick_source },

	{ "on_exit", IN(PASS_LEDGER), by_section },
	{ "on_switch", IN(PASS_LEDGER), by_section },
	{ "on_schedule_exit", IN(PASS_LEDGER), if_present },
	{ "on_schedule_entry", IN(PASS_LEDGER), if_present },
	{ "on_waking", IN(PASS_LEDGER), by_section },
	{ "on_tlb_flush", IN(PASS_LEDGER), by_section },
	{ "on_tlb_flush_again", IN(PASS_LEDGER), by_section },
	/* Exits come before entries, so that no CPU is left believing it is in an interrupt. */
	{ "on_irq_exit", IN(PASS_LEDGER), on_irq_exits },
	{ "on_vector_entry", IN(PASS_LEDGER), on_irq_entries },
	{ "on_handler_entry", IN(PASS_LEDGER), by_section },
	{ "on_softirq_exit", IN(PASS_LEDGER), by_section },
	{ "on_softirq_entry", IN(PASS_LEDGER), by_section },
	{ "on_user_fault", IN(PASS_LEDGER), on_user_faults },
	{ "on_kernel_fault", IN(PASS_LEDGER), on_kernel_faults },
	{ "on_minor_fault_end", IN(PASS_LEDGER), on_minor_faults },
	{ "on_major_fault_end", IN(PASS_LEDGER), on_major_faults },
	{ "on_signal", IN(PASS_LEDGER), by_section },
	{ "on_work_end", IN(PASS_LEDGER), by_section },
	{ "on_work_start", IN(PASS_LEDGER), by_section },
	{ "on_work_queued", IN(PASS_LEDGER), by_section },
	{ "on_work_delayed", IN(PASS_LEDGER), by_section },
	{ "on_sys_enter", IN(PASS_LEDGER), by_section },
	{ "on_sys_exit", IN(PASS_LEDGER), by_section },
	{ "on_vm_exit", IN(PASS_LEDGER), on_kvm },

	{ "on_lock_taken", IN(PASS_SAMPLE), on_locks },
	{ "on_lock_wait", IN(PASS_SAMPLE), on_locks },
	{ "on_sample", IN(PASS_SAMPLE), on_sampling_clock },
	{ "tax_syscall", IN(PASS_TAX), by_section },
	{ "tax_fault", IN(PASS_TAX), on_user_faults },
	{ "tax_switch", IN(PASS_TAX), by_section },
	{ "offcpu_switch", IN(PASS_OFFCPU), by_section },
	{ "offcpu_arrival", IN(PASS_OFFCPU), if_present },
};

static struct bpf_program *program_of(const struct hook *hook)
{
	return syscall_hooks_chosen(bpf->obj,
				    bpf_object__find_program_by_name(bpf->obj, hook->program));
}

static void load_if(struct bpf_program *program, bool needed)
{
	if (!needed)
		check(bpf_program__set_autoload(program, false), "leave out a BPF program");
}

static bool stays_on_one_cpu(const struct options *o)
{
	cpu_set_t cpus;

	CPU_OR(&cpus, &o->cpus.set, &o->server_cpus.set);
	return !o->attach.type && CPU_COUNT(&cpus) == 1;
}

void hooks_choose(struct kerntax_bpf *object, const struct options *o)
{
	bool guests = o->passes & IN(PASS_LEDGER) && kvm_is_possible();

	bpf = object;
	options = o;
	for (size_t i = 0; i < COUNT_OF(hooks); i++)
		load_if(bpf_object__find_program_by_name(bpf->obj, hooks[i].program),
			hooks[i].passes & o->passes);
	load_if(bpf->progs.adopt_on_switch, o->attach.type);
	load_if(bpf->progs.adopt_running, o->attach.type);
	load_if(bpf->progs.take_stock, o->attach.type);
	load_if(bpf->progs.adopt_on_move, o->attach.type == ATTACH_CGROUP);
	load_if(bpf->progs.on_tlb_flush, arch.traces_flushes);
	/* It runs in every switch, and is only for threads that shoot at each other's TLBs. */
	load_if(bpf->progs.on_tlb_flush_again, arch.traces_flushes && !stays_on_one_cpu(o));
	bpf->rodata->may_run_guests = guests;
	load_if(bpf->progs.on_vm_exit, guests);
	load_if(bpf->progs.on_vm_entry, guests);
	load_if(bpf->progs.on_vm_return, guests);
	load_if(bpf->progs.on_module, guests);
	load_if(bpf->progs.on_sample, !o->perf_sampler);
	load_if(bpf->progs.tick_on_syscall, o->tick.type == TICK_SYSCALL);
	load_if(bpf->progs.tick_on_uprobe, o->tick.type > TICK_SYSCALL);
	if (o->tick.type == TICK_SYSCALL)
		tick_probe_syscalls(&o->tick, bpf->rodata->tick_syscalls);
	syscall_hooks_choose(bpf->obj);
}

/*
 * A tick probe would fire in the calibration's loops, and an attachment's filter would drop them.
 * Their locks and work items are of no interest, and they run no guest.
 */
static bool is_the_workloads_own(const struct hook *hook)
{
	return !strncmp(hook->program, "tick_", 5) || !strncmp(hook->program, "adopt_", 6) ||
	       !strncmp(hook->program, "on_lock_", 8) || !strncmp(hook->program, "on_work_", 8) ||
	       !strncmp(hook->program, "on_vm_", 6);
}

void hooks_attach(unsigned int passes)
{
	for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++)
		if (hook->passes & passes && bpf_program__autoload(program_of(hook)) &&
		    !(passes & CALIBRATING && is_the_workloads_own(hook)))
			hook->attach(program_of(hook));
}

void hooks_detach(void)
{
	kvm_hooks_detach();
	while (link_count)
		check(bpf_link__destroy(links[--link_count]), "detach a probe");
}
