package runner_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"steward/internal/app"
	"steward/internal/inbox"
	"steward/internal/jobs/analyze"
	"steward/internal/jobs/enqueue"
	"steward/internal/jobs/expire"
	"steward/internal/jobs/lottery"
	"steward/internal/jobs/purge"
	"steward/internal/jobs/tagindex"
	"steward/internal/jobs/trim"
	"steward/internal/keyname"
	"steward/internal/queue"
	"steward/internal/redisops"
	"steward/internal/runner"
	"steward/internal/store"
	"steward/internal/sweep"
	kit "steward/internal/testkit"
)

// useEverything takes each kind, a search and an inbox through their paces, and asks Redis itself what they did.
func useEverything(t *testing.T, s *kit.Steward, r redis.UniversalClient) {
	usePurges(t, s, r)
	useExpiriesAndTrims(t, s, r)
	ctx := t.Context()

	kit.OK(t, r.SAdd(ctx, "lottery:a", "ana", "bo", "cy").Err())
	s.Do(lottery.DrawKind, lottery.DrawParams{Set: "lottery:a", Winners: 1})
	kit.Equal(t, "entrants left", r.SCard(ctx, "lottery:a").Val(), 2)

	kit.OK(t, r.HSet(ctx, "product:1", "tags", "red,big").Err())
	kit.OK(t, r.SAdd(ctx, "tag:stale", "1").Err())
	index := kit.Must(s.Indexes.Save(ctx, kit.Admin, "", tagindex.Definition{Name: "shop", Hashes: "product:*", Field: "tags"}))(t)
	s.Do(tagindex.Kind, tagindex.Params{Index: index.ID})
	sets := kit.Must(s.Indexes.Connect(ctx, index.ID))(t)
	kit.Must(sets.Retag(ctx, "1", []string{"new"}, nil))(t)
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), map[string][]string{"red": {"1"}, "big": {"1"}, "new": {"1"}})
	found := kit.Must(sets.Search(ctx, tagindex.Query{All: []string{"red", "big"}, Limit: 5}))(t)
	kit.Equal(t, "found", found.Items, []keyname.Name{"1"})

	in := kit.Must(s.Inboxes.Save(ctx, kit.Admin, "", inbox.Spec{Name: "events", Lists: []string{"{q}:urgent", "{q}:normal"}}))(t)
	kit.OK(t, r.LPush(ctx, "{q}:normal", "not an event").Err())
	stop := s.Work()
	kit.Eventually(t, "the item is taken", func() bool { return kit.Must(s.Store.CountDeadLetters(ctx, in.ID, 5))(t) == 1 })
	stop()
}

func usePurges(t *testing.T, s *kit.Steward, r redis.UniversalClient) {
	ctx, doomed := t.Context(), []keyname.Name{"tmp:*"}
	kit.Fill(t, r, "tmp", 300)
	kit.OK(t, r.HSet(ctx, "tmp:hash", "a", 1, "b", 2).Err())
	kit.OK(t, r.Set(ctx, "tmp:large", strings.Repeat("x", sweep.MaxBackupKey+1), 0).Err())
	s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"a"}, MembersOf: "tmp:hash"})
	kit.Equal(t, "fields left", r.HKeys(ctx, "tmp:hash").Val(), []string{"b"})

	params := purge.Params{Patterns: doomed, Backup: true, NoTTL: true}
	kit.Equal(t, "the preview's count", kit.Must(s.Purge.Preview(ctx, params))(t).Count, 301)
	backedUp := s.Do(purge.Name, params)
	kit.Equal(t, "left by a purge with a backup", kit.Keys(t, r, "tmp:*"), []string{"tmp:large"})
	s.Do(purge.UndoName, purge.UndoParams{Run: backedUp.ID})
	kit.Equal(t, "keys after the undo", len(kit.Keys(t, r, "tmp:*")), 302)

	dry := s.Do(purge.Name, purge.Params{Patterns: doomed, DryRun: true})
	applied := s.Do(purge.Name, purge.Params{FromRun: dry.ID})
	kit.Equal(t, "the purge", kit.Result[purge.Result](t, applied), purge.Result{Matched: 302, Deleted: 302})
	kit.Equal(t, "keys left", kit.Keys(t, r, "tmp:*"), nil)
}

func useExpiriesAndTrims(t *testing.T, s *kit.Steward, r redis.UniversalClient) {
	ctx, logs := t.Context(), []keyname.Name{"log:*"}
	kit.Pipelined(t, r, 3, func(pipe redis.Pipeliner, i int) {
		pipe.RPush(ctx, "log:list", i)
		pipe.ZAdd(ctx, "log:zset", redis.Z{Score: 1e9, Member: i})
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: "log:stream", Values: []any{"n", i}})
	})
	kit.OK(t, r.XGroupCreate(ctx, "log:stream", "g", "0").Err())
	kit.OK(t, r.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: "c", Streams: []string{"log:stream", ">"}, Count: 1, NoAck: true, Block: -1}).Err())
	kit.OK(t, r.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: "c", Streams: []string{"log:stream", ">"}, Block: -1}).Err())
	trimmed := s.Do(trim.Name, trim.Params{Patterns: logs, Keep: new(int64(1)), Newest: "right"})
	kit.Equal(t, "entries removed", kit.Result[trim.Result](t, trimmed).Removed, 5)
	s.Do(trim.Name, trim.Params{Patterns: logs, Type: "zset", OlderThan: "1d", ScoreUnit: "s"})
	kit.Equal(t, "keys left", kit.Keys(t, r, "log:*"), []string{"log:list", "log:stream"})

	expired := s.Do(expire.Name, expire.Params{Patterns: logs, TTL: "1d"})
	kit.Equal(t, "a key expires", r.TTL(ctx, "log:list").Val() > 0, true)
	s.Do(expire.UndoName, runner.UndoParams{Run: expired.ID})
	kit.Equal(t, "its time to live after the undo", r.TTL(ctx, "log:list").Val(), -1)
}

// The Status page checks the declared commands, so one that is sent and not declared could be missing unnoticed.
func TestEveryCommandThatIsSentIsDeclared(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t)
	s := kit.New(t, "redis://steward:pw@"+r.Addr)
	uses := s.Uses()
	if strings.Contains(r.Run("INFO", "server"), "redis_version:7.0.") { // its ACLs cannot name a command that came in 7.2
		uses = slices.DeleteFunc(uses, func(use redisops.Use) bool { return use.For == redisops.QuietUse.For })
	}
	rules := []any{"ACL", "SETUSER", "steward", "on", ">pw", "~*", "-@all", "+multi", "+discard"}
	for _, use := range uses {
		for _, command := range use.Commands {
			rules = append(rules, "+"+strings.ReplaceAll(command, " ", "|"))
		}
	}
	r.Run(rules...)
	useEverything(t, s, r.Client)
	task := s.Do(enqueue.Name, enqueue.Params{Type: "digest"})
	kit.OK(t, asynq.NewInspectorFromRedisClient(r.Client).ArchiveTask("default", task.ID))
	tasks := queue.TasksOn(kit.Must(s.Runs.Targets[0].Client(t.Context()))(t), "default")
	kit.Equal(t, "the task's state", kit.Must(tasks.Get(task.ID))(t).State, queue.Archived)
	kit.OK(t, tasks.Revive(task.ID))
	r.StartReplica()
	s.Do(analyze.Name, analyze.Params{})
	s.Do(purge.Name, purge.Params{Patterns: []keyname.Name{"log:*"}, Idle: "1d", LargerThan: "1", ScanReplicas: true})
	kit.Equal(t, "commands refused", r.Run("ACL", "LOG"), "[]")

	client := kit.Must(s.Runs.Targets[0].Client(t.Context()))(t)
	kit.Equal(t, "missing when all is allowed", len(kit.Must(client.Describe(t.Context(), s.Uses()...))(t).Missing), 0)
	for _, use := range uses {
		for _, command := range use.Commands {
			rule := strings.ReplaceAll(command, " ", "|")
			r.Run("ACL", "SETUSER", "steward", "-"+rule)
			missing := kit.Must(client.Describe(t.Context(), use))(t).Missing
			kit.Equal(t, "missing", missing, []redisops.Permission{{Command: command, For: use.For}})
			r.Run("ACL", "SETUSER", "steward", "+"+rule)
		}
	}
}

// crossSlot refuses the named commands if their keys differ in hash tag.
func crossSlot(names ...string) func([]string) []string {
	return func(command []string) []string {
		if !slices.Contains(names, command[0]) {
			return command
		}
		keys := command[1:]
		if command[0] == "EVAL" {
			count, _ := strconv.Atoi(command[2])
			keys = command[3 : 3+count]
		}
		if slices.ContainsFunc(keys, func(key string) bool { return redisops.HashTag(key) != redisops.HashTag(keys[0]) }) {
			return kit.Refusal("CROSSSLOT Keys in request don't hash to the same slot")
		}
		return command
	}
}

func lacking(name string) func([]string) []string {
	return func(command []string) []string {
		if command[0] == name {
			command[0] = "NO" + name
		}
		return command
	}
}

func TestManagedServers(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]func([]string) []string{
		"shards behind one address": crossSlot("UNLINK", "EVAL", "SINTER"),
		"shards for scripts only":   crossSlot("EVAL"),
		"shards for UNLINK only":    crossSlot("UNLINK"),
		"no MEMORY":                 lacking("MEMORY"),
		"no HELLO":                  lacking("HELLO"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kit.StartRedis(t, "--user", "steward", "on", ">pw", "~*", "+@all")
			url := kit.StartImitation(t, r.Addr, rewrite)
			useEverything(t, kit.New(t, strings.Replace(url, "//", "//steward:pw@", 1)), r.Client)
		})
	}
}

func TestAServerThatIsTooOldIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	url := kit.StartImitation(t, kit.StartRedis(t).Addr, func(command []string) []string {
		if command[0] == "INFO" {
			return []string{"ECHO", "redis_version:5.0.14\r\nredis_mode:standalone\r\nrole:master\r\n"}
		}
		return lacking("HELLO")(command)
	})
	run := kit.New(t, url).Try(purge.Name, purge.Params{Patterns: []keyname.Name{"tmp:*"}})
	kit.Equal(t, "the state", run.State, store.Failed)
	kit.Contains(t, run.Error, "version 5.0.14", "too old")
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"session", "transaction"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			postgres, r := kit.StartPostgres(t), kit.StartRedis(t)
			settings := kit.Settings(t, r.URL)
			settings.DB = postgres.StartPooler(mode)
			settings.Source = app.Verbatim{"shop=" + settings.DB}
			kit.Open(t, settings)
			s := kit.Open(t, settings) // another process finds no lock or statement left behind
			useEverything(t, s, r.Client)
			for range 2 {
				layout := tagindex.Layout{Prefix: new("sql:"), Database: "shop", Query: "SELECT 7, 'red'"}
				kit.Open(t, settings).Do(tagindex.Kind, tagindex.Params{Layout: layout})
			}
			kit.Equal(t, "the sets", kit.Sets(t, r, "sql:"), map[string][]string{"red": {"7"}})
		})
	}
}

func TestADrawRefusesASetThatItsWinnersCouldNotLeave(t *testing.T) {
	t.Parallel()
	r := kit.StartRedis(t, "--user", "reader", "on", ">pw", "~*", "+@all", "-srem")
	r.Run("SADD", "lottery:a", "ana", "bo")
	for url, cause := range map[string]string{r.StartReplica().URL: "read-only replica", "redis://reader:pw@" + r.Addr: "'srem'"} {
		s := kit.New(t, url)
		l := kit.Must(s.Lotteries.Create(t.Context(), kit.Admin, lottery.Rules{Name: "linked", Set: "lottery:a", Prizes: []store.Prize{{Name: "Mug", Quantity: 1}}}))(t)
		run := s.Try(lottery.DrawKind, lottery.DrawParams{Lottery: l.ID})
		kit.Equal(t, "the run's state", run.State, store.Failed)
		kit.Contains(t, run.Error, cause)
		kit.Equal(t, "the lottery's state", kit.Must(s.Store.Lottery(t.Context(), l.ID))(t).State, store.Open)
	}
}
