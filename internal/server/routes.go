package server

import (
	"slices"

	"steward/internal/access"
	"steward/internal/runner"
)

// A route is "METHOD /path", who may use it, and its handler. With no right it needs no sign-in.
type route struct {
	route  string
	right  access.Right
	handle func(*request) error
}

// serve calls the handler, for an actor whose decision covers only the revision that their form showed.
func (route route) serve(r *request) error {
	if revision := r.form.Get(revisionField); revision != "" {
		r.by.Saw = []access.Revision{access.Revision(revision)}
	}
	return route.handle(r)
}

func (p pages) routes() []route {
	anyone, watch, lotteries, manage := access.Anyone, access.Watch, access.Lotteries, access.Manage
	return slices.Concat(p.sweeps, p.entrant.routes(), trayRoutes(p.lottery.Lotteries.Outbox), []route{
		{"GET /signin", nil, p.account.signInForm},
		{"POST /signin", nil, p.account.signIn},
		{"GET /sso", nil, p.account.toProvider},
		{"GET /sso/callback", nil, p.account.fromProvider},
		{"GET /setup/:ref", nil, p.account.setUpForm},
		{"POST /setup/:ref", nil, p.account.setUp},
		{"GET /enter/:ref", nil, p.account.followLink},
		{"POST /language", nil, chooseLanguage},

		{"POST /signout", anyone, p.account.signOut},
		{"GET /account", anyone, p.account.account},
		{"POST /account", anyone, p.account.changePassword},
		{"GET /", anyone, p.home.home},

		// The runs service narrows these further, by the kind of run.
		{"GET /runs", anyone, p.history.history},
		{"GET /runs/:ref", anyone, p.run.run},
		{"POST /runs/:ref/pause", lotteries, p.run.stopRun(runner.Pause)},
		{"POST /runs/:ref/resume", lotteries, p.run.resumeRun},
		{"POST /runs/:ref/cancel", lotteries, p.run.stopRun(runner.Cancel)},
		{"POST /runs/:ref/let-through", manage, p.run.letThrough},
		{"GET /runs/:ref/review", manage, p.approval.showRun},
		{"POST /runs/:ref/approve", manage, p.approval.approveRun},
		{"POST /runs/:ref/undo", manage, p.run.undoRun},
		{"POST /runs/:ref/purge", manage, p.purge.applyDryRun},
		{"POST /runs/:ref/rebuild", manage, p.index.applyRebuild},
		{"POST /runs/:ref/backup/drop", manage, p.purge.dropBackup},
		{"GET /runs/:ref/report", manage, p.purge.report},

		{"GET /memory", manage, p.memory.memory},
		{"POST /memory", manage, p.memory.start},

		{"GET /lotteries", anyone, p.lottery.lotteries},
		{"GET /lotteries/new", lotteries, p.lottery.lotteryForm},
		{"POST /lotteries/new", lotteries, p.lottery.saveLottery},
		{"GET /lotteries/:ref", lotteries, p.lottery.lottery},
		{"GET /lotteries/:ref/edit", lotteries, p.lottery.lotteryForm},
		{"POST /lotteries/:ref/edit", lotteries, p.lottery.saveLottery},
		{"POST /lotteries/:ref/delete", lotteries, p.lottery.deleteLottery},
		{"POST /lotteries/:ref/publish", lotteries, p.lottery.publishLottery},
		{"POST /lotteries/:ref/language", lotteries, p.lottery.setLanguage},
		{"GET /lotteries/:ref/rehearsal", lotteries, p.lottery.rehearse},
		{"POST /lotteries/:ref/draw", lotteries, p.lottery.drawNow},
		{"POST /lotteries/:ref/stop-waiting", lotteries, p.lottery.stopWaiting},
		{"POST /lotteries/:ref/call-off", lotteries, p.lottery.callOffDraw},
		{"POST /lotteries/:ref/forfeit", lotteries, p.lottery.forfeit},
		{"POST /lotteries/:ref/erase", manage, p.lottery.eraseLottery},
		{"GET /lotteries/:ref/reveal", lotteries, p.lottery.reveal},
		{"GET /lotteries/:ref/certificate", lotteries, p.lottery.certificate},
		{"GET /lotteries/:ref/winners.csv", lotteries, p.lottery.exportWinners},
		{"GET /lotteries/:ref/winners.xlsx", lotteries, p.lottery.exportWinners},
		{"GET /lotteries/:ref/record.json", lotteries, p.lottery.exportRecord},
		{"GET /lotteries/:ref/public-record.json", lotteries, p.lottery.exportPublicRecord},
		{"GET /lotteries/:ref/picture", lotteries, p.lottery.picture},
		{"POST /lotteries/:ref/picture", lotteries, p.lottery.setPicture},
		{"POST /lotteries/:ref/picture/delete", lotteries, p.lottery.removePicture},
		{"GET /lotteries/:ref/qr.png", lotteries, p.lottery.qrCode},
		{"GET /lotteries/:ref/sign-ups", lotteries, p.lottery.signUps},
		{"GET /lotteries/:ref/sign-ups.csv", lotteries, p.lottery.exportSignUps},
		{"POST /lotteries/:ref/sign-ups/remove", lotteries, p.lottery.removeCluster},
		{"GET /lotteries/:ref/mail", lotteries, p.lottery.mailing},
		{"POST /lotteries/:ref/mail", lotteries, p.lottery.sendMailing},
		{"POST /lotteries/:ref/follow-up", lotteries, p.lottery.saveFollowUp},
		{"POST /lotteries/:ref/told", lotteries, p.lottery.markTold},
		{"GET /lotteries/:ref/claims.csv", lotteries, p.lottery.exportClaims},
		{"GET /lotteries/:ref/claims.xlsx", lotteries, p.lottery.exportClaims},
		{"GET /lotteries/:ref/entrants.csv", lotteries, p.lottery.exportEntrants},
		{"GET /lotteries/:ref/entrants", lotteries, p.lottery.searchEntrants},
		{"GET /lotteries/:ref/excluded.csv", lotteries, p.lottery.exportExcluded},
		{"POST /lotteries/:ref/entrants/remove", lotteries, p.lottery.removeEntrant},
		{"POST /lotteries/:ref/entrants/put-back", lotteries, p.lottery.putBackEntrant},
		{"POST /lotteries/:ref/paste", lotteries, p.lottery.paste},
		{"POST /lotteries/:ref/uploads", lotteries, p.lottery.upload},
		{"GET /lotteries/:ref/uploads/:upload", lotteries, p.lottery.previewUpload},
		{"POST /lotteries/:ref/uploads/:upload", lotteries, p.lottery.importUpload},
		{"GET /lotteries/:ref/lists/:list", lotteries, p.lottery.receipt},
		{"GET /lotteries/:ref/lists/:list/receipt.csv", lotteries, p.lottery.exportReceipt},
		{"POST /lotteries/:ref/lists/:list/delete", lotteries, p.lottery.removeList},

		{"GET /indexes", manage, p.index.indexes},
		{"GET /indexes/new", manage, p.index.indexForm},
		{"POST /indexes/new", manage, p.index.saveIndex},
		{"GET /indexes/:ref", manage, p.index.index},
		{"GET /indexes/:ref/edit", manage, p.index.indexForm},
		{"POST /indexes/:ref/edit", manage, p.index.saveIndex},
		{"POST /indexes/:ref/delete", manage, p.index.deleteIndex},
		{"POST /indexes/:ref/rebuild", manage, p.index.rebuild},
		{"GET /indexes/:ref/search", manage, p.index.search},
		{"GET /indexes/:ref/tags", manage, p.index.tags},
		{"POST /indexes/:ref/refresh", manage, p.index.refreshItem},

		{"GET /jobs", watch, p.job.jobs},
		{"GET /jobs/new", manage, p.job.jobForm},
		{"POST /jobs/new", manage, p.job.saveJob},
		{"POST /jobs/draft", manage, p.job.draftJob},
		{"GET /jobs/times", manage, p.job.nextTimes},
		{"GET /jobs/export", manage, p.manifest.export},
		{"GET /jobs/file", manage, p.manifest.form},
		{"POST /jobs/file", manage, p.manifest.compare},
		{"POST /jobs/file/change", manage, p.manifest.form},
		{"POST /jobs/apply", manage, p.manifest.apply},
		{"GET /jobs/:ref", manage, p.job.job},
		{"GET /jobs/:ref/edit", manage, p.job.jobForm},
		{"POST /jobs/:ref/edit", manage, p.job.saveJob},
		{"POST /jobs/:ref/run", manage, p.job.runJob},
		{"POST /jobs/:ref/enable", manage, p.job.enableJob},
		{"POST /jobs/:ref/delete", manage, p.job.deleteJob},
		{"GET /jobs/:ref/review", manage, p.approval.showJob},
		{"POST /jobs/:ref/approve", manage, p.approval.approveJob},
		{"POST /jobs/:ref/dismiss", manage, p.job.dismiss},

		{"GET /freezes", watch, p.freeze.freezes},
		{"POST /freezes", manage, p.freeze.freeze},
		{"POST /freezes/:ref/lift", manage, p.freeze.lift},

		{"GET /inboxes", manage, p.inbox.inboxes},
		{"GET /inboxes/new", manage, p.inbox.inboxForm},
		{"POST /inboxes/new", manage, p.inbox.saveInbox},
		{"GET /inboxes/:ref", manage, p.inbox.inbox},
		{"GET /inboxes/:ref/edit", manage, p.inbox.inboxForm},
		{"POST /inboxes/:ref/edit", manage, p.inbox.saveInbox},
		{"POST /inboxes/:ref/enable", manage, p.inbox.enableInbox},
		{"POST /inboxes/:ref/delete", manage, p.inbox.deleteInbox},
		{"POST /inboxes/:ref/letters", manage, p.inbox.allLetters},
		{"GET /inboxes/:ref/letters/:letter", manage, p.inbox.downloadLetter},
		{"POST /inboxes/:ref/letters/:letter/replay", manage, p.inbox.replayLetter},
		{"POST /inboxes/:ref/letters/:letter/drop", manage, p.inbox.dropLetter},

		{"GET /hooks", manage, p.hook.hooks},
		{"POST /hooks/:ref", manage, p.hook.chooseHook},
		{"POST /hooks/:ref/test", manage, p.hook.testHook},
		{"GET /people", manage, p.account.people},
		{"POST /people/users", manage, p.account.addUser},
		{"POST /people/users/role", manage, p.account.setRole},
		{"POST /people/users/password", manage, p.account.setPassword},
		{"POST /people/users/delete", manage, p.account.deleteUser},
		{"POST /people/tokens", manage, p.account.addToken},
		{"POST /people/tokens/delete", manage, p.account.revokeToken},
		{"GET /audit", manage, p.account.audit},
		{"GET /audit.csv", manage, p.account.exportAudit},
		{"GET /status", manage, p.status.status},
		{"POST /status/repoint", manage, p.status.repoint},
		{"POST /status/restore", manage, p.status.reviewRestore},
	})
}
