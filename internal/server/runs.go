package server

import (
	"cmp"
	"errors"
	"io"
	"net/url"

	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/runner"
	"steward/internal/store"
)

type runsPage struct {
	listing[store.Run]
	States []stateCount
	Kinds  []string
}

type stateCount struct {
	State store.State
	Count int
}

func runID(run store.Run) string { return run.ID }

func (s *Server) runs(r *request) error {
	filter := store.RunFilter{State: store.State(r.form.Get("state"))}
	if kind := r.form.Get("kind"); kind != "" {
		filter.Kinds = []string{store.Text(kind)}
	}
	runs, err := s.Runs.List(r.ctx, r.by, filter, r.page())
	page := runsPage{listing: paged(r, runs, runID), Kinds: s.Runs.Kinds(r.by)}
	for _, filter.State = range store.States {
		count, countErr := s.Runs.Count(r.ctx, r.by, filter, mostCounted)
		page.States, err = append(page.States, stateCount{filter.State, count}), errors.Join(err, countErr)
	}
	return r.show("runs", page, err)
}

// runPage has the result and parameters of one kind, each of which has its own part of the template.
type runPage struct {
	store.Run
	Owned     bool
	Timeline  []store.LogLine
	NoWorker  bool
	Elsewhere error // its target is not this process's

	Purge       *purge.Result
	PurgeParams *purge.Params
	Undoable    bool
	BackupSize  int64
	BackupGone  bool
	Undos       []store.Run
	Undo        *purge.UndoResult
	Draw        *lottery.Result
	Import      *lottery.ImportResult
	Reindex     *tagindex.Result
	Resend      bool // its file cannot be read, so going on would not help
}

func (s *Server) run(r *request) error {
	run, err := s.Runs.Get(r.ctx, r.by, r.ref())
	if err != nil {
		return err
	}
	page := runPage{Run: run, Owned: s.Runs.Owns(r.by, run)}
	results := map[string]any{
		purge.Name: &page.Purge, purge.UndoName: &page.Undo, lottery.DrawKind: &page.Draw, lottery.ImportKind: &page.Import, tagindex.Kind: &page.Reindex,
	}
	if result, shown := results[run.Kind]; shown {
		err = run.Result.Decode(result)
	}
	if err == nil && run.State == store.Queued && !run.Foreground {
		page.NoWorker, err = s.noWorker(r.ctx)
	}
	if err != nil || !page.Owned {
		return r.show("run", page, err)
	}
	if page.Timeline, err = s.Store.Timeline(r.ctx, run.ID); !runner.Finished(run.State) {
		page.Elsewhere = s.Runs.Targets.Serve(run.Binding)
	}
	if err == nil && run.Kind == purge.Name {
		err = s.describePurge(r, &page)
	}
	if err == nil && run.Kind == tagindex.Kind && run.Halt == store.ByGuard && run.Needs == nil && run.Subject != "" {
		var p tagindex.Params
		params, paramsErr := s.Store.Params(r.ctx, run.ID)
		err = cmp.Or(paramsErr, params.Decode(&p))
		page.Resend = p.Type == tagindex.File
	}
	return r.show("run", page, err)
}

func (s *Server) describePurge(r *request, page *runPage) error {
	params, err := runner.ParamsOf[purge.Params](r.ctx, s.Runs, page.Run)
	if err != nil {
		return err
	}
	page.PurgeParams = &params
	if page.BackupGone, err = s.Store.BackupExpired(r.ctx, page.ID); err != nil {
		return err
	}
	if !runner.Active(page.State) && !page.BackupGone {
		if page.BackupSize, err = s.Store.BackupSize(r.ctx, page.ID); err != nil {
			return err
		}
	}
	page.Undoable = page.BackupSize > 0
	page.Undos, err = s.Store.Runs(r.ctx, store.RunFilter{Subject: page.ID, Kinds: []string{purge.UndoName}}, store.Page{Limit: 1})
	return err
}

func (s *Server) dropBackup(r *request) error {
	return r.submit(s.Purge.DropBackup(r.ctx, r.by, r.ref()), s.run, "/runs/"+url.PathEscape(r.ref()), "The backup is dropped.")
}

// toRun ends an action that yields a run.
func (r *request) toRun(run store.Run, err error) error { return r.done(err, "/runs/"+run.ID, "") }

func (s *Server) pauseRun(r *request) error {
	return r.toRun(s.Runs.Stop(r.ctx, r.by, r.ref(), runner.Pause))
}

func (s *Server) cancelRun(r *request) error {
	return r.toRun(s.Runs.Stop(r.ctx, r.by, r.ref(), runner.Cancel))
}

func (s *Server) resumeRun(r *request) error {
	allow := r.form.optional("max")
	if r.form.unreadable != nil {
		return r.retry(r.form.unreadable, s.run)
	}
	run, err := s.Runs.Resume(r.ctx, r.by, r.ref(), runner.Resumption{Allow: allow})
	return r.submit(err, s.run, "/runs/"+run.ID, "")
}

func (s *Server) undoRun(r *request) error {
	return r.toRun(runner.Start(r.ctx, s.Runs, r.by, runner.Request{Kind: purge.UndoName}, purge.UndoParams{Run: r.ref()}))
}

// applyDryRun does what a dry run listed: a rebuild at once, and a purge by way of its preview.
func (s *Server) applyDryRun(r *request) error {
	run, err := s.Runs.Get(r.ctx, r.by, r.ref())
	if err != nil {
		return err
	}
	if run.Kind != purge.Name {
		request := runner.Request{Kind: tagindex.Kind, Key: "apply " + run.ID}
		started, err := runner.Start(r.ctx, s.Runs, r.by, request, tagindex.Params{FromRun: run.ID})
		return r.submit(err, s.run, "/runs/"+started.ID, "")
	}
	p := purge.Params{FromRun: run.ID}
	if _, err := s.Purge.Plan(r.ctx, r.by, &p); err != nil {
		return r.retry(err, s.run)
	}
	r.form.setPurge(p)
	return s.previewPurge(r)
}

func (s *Server) report(r *request) error {
	run, err := s.Store.Run(r.ctx, r.ref())
	return r.download("keys-"+run.ID+".txt", err, func(w io.Writer) error { return purge.WriteReport(r.ctx, s.Store, run.ID, w) })
}
