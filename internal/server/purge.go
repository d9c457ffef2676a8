package server

import (
	"io"
	"net/url"

	"steward/internal/jobs/purge"
	"steward/internal/message"
)

// purgePages are what the page of a purge's run offers.
type purgePages struct {
	Purge  purge.Kind
	sweeps sweepPages[purge.Params]
	runs   runPages
}

// applyDryRun previews the purge of a dry run's list.
func (p purgePages) applyDryRun(r *request) error {
	params := purge.Params{FromRun: r.ref()}
	if _, err := p.Purge.Plan(r.ctx, r.by, &params); err != nil {
		return r.retry(err, p.runs.run)
	}
	if err := r.form.setParams(params); err != nil {
		return err
	}
	return p.sweeps.showPreview(r)
}

func (p purgePages) dropBackup(r *request) error {
	return r.submit(p.Purge.DropBackup(r.ctx, r.by, r.ref()), p.runs.run, "/runs/"+url.PathEscape(r.ref()), "purge.backup_dropped")
}

func (p purgePages) report(r *request) error {
	run, err := p.runs.Runs.Get(r.ctx, r.by, r.ref())
	return r.download(message.Text("keys-"+run.ID), ".txt", err, func(w io.Writer) error { return p.Purge.WriteReport(r.ctx, run.ID, w) })
}
