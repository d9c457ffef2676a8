package server

import "steward/internal/access"

// A route is "METHOD /path", who may use it, and its handler. With no right it needs no sign-in.
type route struct {
	route  string
	right  access.Right
	handle func(*request) error
}

func (s *Server) routes() []route {
	anyone, watch, lotteries, manage := access.Anyone, access.Watch, access.Lotteries, access.Manage
	return []route{
		{"GET /signin", nil, s.signInForm},
		{"POST /signin", nil, s.signIn},
		{"GET /setup/:ref", nil, s.setUpForm},
		{"POST /setup/:ref", nil, s.setUp},
		{"GET /enter/:ref", nil, s.followLink},
		{"GET /p/:ref", nil, s.publicLottery},

		{"POST /signout", anyone, s.signOut},
		{"GET /account", anyone, s.account},
		{"POST /account", anyone, s.changePassword},
		{"GET /", anyone, s.home},

		// The runs service narrows these further, by the kind of run.
		{"GET /runs", anyone, s.runs},
		{"GET /runs/:ref", anyone, s.run},
		{"POST /runs/:ref/pause", lotteries, s.pauseRun},
		{"POST /runs/:ref/resume", lotteries, s.resumeRun},
		{"POST /runs/:ref/cancel", lotteries, s.cancelRun},
		{"POST /runs/:ref/undo", manage, s.undoRun},
		{"POST /runs/:ref/apply", manage, s.applyDryRun},
		{"POST /runs/:ref/backup/drop", manage, s.dropBackup},
		{"GET /runs/:ref/report", manage, s.report},

		{"GET /purge", manage, s.purgeForm},
		{"POST /purge", manage, s.previewPurge},
		{"POST /purge/change", manage, s.changePurge},
		{"POST /purge/start", manage, s.startPurge},

		{"GET /lotteries", anyone, s.lotteries},
		{"GET /lotteries/new", lotteries, s.lotteryForm},
		{"POST /lotteries/new", lotteries, s.saveLottery},
		{"GET /lotteries/:ref", lotteries, s.lottery},
		{"GET /lotteries/:ref/edit", lotteries, s.lotteryForm},
		{"POST /lotteries/:ref/edit", lotteries, s.saveLottery},
		{"POST /lotteries/:ref/delete", lotteries, s.deleteLottery},
		{"POST /lotteries/:ref/publish", lotteries, s.publishLottery},
		{"POST /lotteries/:ref/rehearse", lotteries, s.rehearse},
		{"POST /lotteries/:ref/draw", lotteries, s.drawNow},
		{"POST /lotteries/:ref/stop-waiting", lotteries, s.stopWaiting},
		{"POST /lotteries/:ref/forfeit", lotteries, s.forfeit},
		{"POST /lotteries/:ref/erase", manage, s.eraseLottery},
		{"GET /lotteries/:ref/reveal", lotteries, s.showResult("reveal")},
		{"GET /lotteries/:ref/certificate", lotteries, s.showResult("certificate")},
		{"GET /lotteries/:ref/winners.csv", lotteries, s.exportWinners},
		{"GET /lotteries/:ref/winners.xlsx", lotteries, s.exportWinners},
		{"GET /lotteries/:ref/record.json", lotteries, s.exportRecord},
		{"GET /lotteries/:ref/entrants.csv", lotteries, s.exportEntrants},
		{"POST /lotteries/:ref/paste", lotteries, s.paste},
		{"POST /lotteries/:ref/uploads", lotteries, s.upload},
		{"GET /lotteries/:ref/uploads/:upload", lotteries, s.previewUpload},
		{"POST /lotteries/:ref/uploads/:upload", lotteries, s.importUpload},
		{"GET /lotteries/:ref/lists/:list", lotteries, s.receipt},
		{"GET /lotteries/:ref/lists/:list/receipt.csv", lotteries, s.exportReceipt},
		{"POST /lotteries/:ref/lists/:list/delete", lotteries, s.removeList},

		{"GET /indexes", manage, s.indexes},
		{"GET /indexes/new", manage, s.indexForm},
		{"POST /indexes/new", manage, s.saveIndex},
		{"GET /indexes/:ref", manage, s.index},
		{"GET /indexes/:ref/edit", manage, s.indexForm},
		{"POST /indexes/:ref/edit", manage, s.saveIndex},
		{"POST /indexes/:ref/delete", manage, s.deleteIndex},
		{"POST /indexes/:ref/rebuild", manage, s.rebuild},
		{"GET /indexes/:ref/search", manage, s.search},
		{"POST /indexes/:ref/refresh", manage, s.refreshItem},

		{"GET /jobs", watch, s.jobs},
		{"GET /jobs/new", manage, s.jobForm},
		{"POST /jobs/new", manage, s.saveJob},
		{"POST /jobs/draft", manage, s.draftJob},
		{"GET /jobs/times", manage, s.nextTimes},
		{"GET /jobs/:ref", manage, s.job},
		{"GET /jobs/:ref/edit", manage, s.jobForm},
		{"POST /jobs/:ref/edit", manage, s.saveJob},
		{"POST /jobs/:ref/run", manage, s.runJob},
		{"POST /jobs/:ref/enable", manage, s.enableJob},
		{"POST /jobs/:ref/delete", manage, s.deleteJob},

		{"GET /inboxes", manage, s.inboxes},
		{"GET /inboxes/new", manage, s.inboxForm},
		{"POST /inboxes/new", manage, s.saveInbox},
		{"GET /inboxes/:ref", manage, s.inbox},
		{"GET /inboxes/:ref/edit", manage, s.inboxForm},
		{"POST /inboxes/:ref/edit", manage, s.saveInbox},
		{"POST /inboxes/:ref/enable", manage, s.enableInbox},
		{"POST /inboxes/:ref/delete", manage, s.deleteInbox},
		{"POST /inboxes/:ref/letters", manage, s.allLetters},
		{"GET /inboxes/:ref/letters/:letter", manage, s.downloadLetter},
		{"POST /inboxes/:ref/letters/:letter/replay", manage, s.replayLetter},
		{"POST /inboxes/:ref/letters/:letter/drop", manage, s.dropLetter},

		{"GET /hooks", manage, s.hooks},
		{"POST /hooks/:ref", manage, s.chooseHook},
		{"POST /hooks/:ref/test", manage, s.testHook},
		{"GET /people", manage, s.people},
		{"POST /people/users", manage, s.addUser},
		{"POST /people/users/role", manage, s.setRole},
		{"POST /people/users/password", manage, s.setPassword},
		{"POST /people/users/delete", manage, s.deleteUser},
		{"POST /people/tokens", manage, s.addToken},
		{"POST /people/tokens/delete", manage, s.revokeToken},
		{"GET /audit", manage, s.audit},
		{"GET /status", manage, s.status},
		{"POST /status/repoint", manage, s.repoint},
		{"POST /status/restore", manage, s.reviewRestore},
	}
}
