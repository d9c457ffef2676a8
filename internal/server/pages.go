package server

import (
	"slices"

	"steward/internal/app"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/jobs/trim"
	"steward/internal/jobs/workflow"
	"steward/internal/runner"
	"steward/internal/store"
)

// pages is one handler for each part of the admin. Each has only the services that it uses.
type pages struct {
	account  accountPages
	home     homePages
	run      runPages
	history  historyPages
	purge    purgePages
	sweeps   []route
	memory   memoryPages
	lottery  lotteryPages
	entrant  entrantPages
	index    indexPages
	job      jobPages
	approval approvalPages
	freeze   freezePages
	manifest manifestPages
	inbox    inboxPages
	hook     hookPages
	status   statusPages
}

func newPages(a *app.App, publicURL string) pages {
	runs := runPages{Runs: a.Runs}
	purges := sweepPages[purge.Params]{a.Purge, a.Runs}
	expiries := sweepPages[expire.Params]{a.Expire, a.Runs}
	trims := sweepPages[trim.Params]{a.Trim, a.Runs}
	// A kind that is not here gets a form made from its parameters.
	ownForms := map[string]paramsForm{
		purge.Name: purges, expire.Name: expiries, trim.Name: trims, lottery.DrawKind: drawJobForm{}, tagindex.Kind: indexJobForm{},
		workflow.Name: workflowForm{},
	}
	saved := jobPages{
		Schedule: a.Schedule, Runs: a.Runs, ownForms: ownForms, firstKind: purge.Name,
		choices: map[string][]string{"endpoints": a.Call.Names()}, hooks: a.Hooks.Names(),
	}
	return pages{
		account:  accountPages{Accounts: a.Accounts, URL: publicURL},
		home:     homePages{Runs: a.Runs, Schedule: a.Schedule, Lotteries: a.Lotteries, Inboxes: a.Inboxes, Hooks: a.Hooks},
		run:      runs,
		history:  historyPages{Runs: a.Runs, Schedule: a.Schedule},
		purge:    purgePages{Purge: a.Purge, sweeps: purges, runs: runs},
		sweeps:   slices.Concat(purges.routes(), expiries.routes(), trims.routes()),
		memory:   memoryPages{Analyze: a.Analyze, Runs: a.Runs},
		lottery:  lotteryPages{Lotteries: a.Lotteries, Runs: a.Runs},
		entrant:  entrantPages{Lotteries: a.Lotteries},
		index:    indexPages{Indexes: a.Indexes, Runs: a.Runs, runs: runs},
		job:      saved,
		approval: approvalPages{Runs: a.Runs, Schedule: a.Schedule, Features: a.Features, runs: runs, jobs: saved},
		freeze:   freezePages{Runs: a.Runs},
		manifest: manifestPages{Manifests: a.Manifests},
		inbox:    inboxPages{Inboxes: a.Inboxes, Runs: a.Runs, Hooks: a.Hooks},
		hook:     hookPages{Hooks: a.Hooks, Call: a.Call},
		status:   statusPages{Runs: a.Runs, Queue: a.Queue, Uses: a.Uses, Postgres: a.Settings.DB != ""},
	}
}

// choices are what the forms' pickers offer.
type choices struct{ Targets []store.Binding }

func choicesOf(runs *runner.Client) choices { return choices{runs.Targets.Bindings()} }
