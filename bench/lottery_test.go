package bench

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"steward/internal/jobs/lottery"
	"steward/internal/runner"
	"steward/internal/server/api"
	kit "steward/internal/testkit"
)

func addresses(n int) []string {
	list := make([]string, n)
	for i, number := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		list[i] = fmt.Sprintf("customer%d@example.com", number)
	}
	return list
}

func entrantsCSV(ids []string) *bytes.Reader {
	file := bytes.NewBufferString("email,name\n")
	for i, id := range ids {
		fmt.Fprintf(file, "%s,Customer %d\n", id, i)
	}
	return bytes.NewReader(file.Bytes())
}

func newLottery(admin *kit.Client, name string) {
	admin.Want("POST /api/v1/lotteries", fmt.Sprintf(`{"name": %q, "prizes": [{"name": "Prize", "quantity": 100}]}`, name))
}

func BenchmarkDraw(b *testing.B) {
	r, queue, ids := kit.StartRedis(b), kit.StartRedis(b), addresses(million)
	in := kit.Install(b, programs, "--target", r.URL, "--queue", queue.URL)
	load := median(3, func() {
		r.Run("UNLINK", "lottery:1")
		for batch := range slices.Chunk(ids, 1000) {
			kit.OK(b, r.SAdd(ctx, "lottery:1", batch).Err())
		}
	})
	var draw time.Duration
	var onTarget float64
	onQueue, _ := slowest(b, queue, func() {
		onTarget, _ = slowest(b, r, func() { draw = median(3, func() { in.Job("draw", "--set", "lottery:1", "--winners", "100") }) })
	})
	say("1M entrants: batched SADD %.2f s, scheduler draw --set %.2f s", load.Seconds(), draw.Seconds())
	atMost("time of the draw over that of loading", ratio(draw, load), 3)
	atMost("milliseconds of the longest call on either Redis", max(onTarget, onQueue), 5)

	db := kit.Must(sql.Open("sqlite", filepath.Join(b.TempDir(), "bare.db")+"?_pragma=journal_mode(WAL)"))(b)
	defer db.Close()
	kit.Must(db.Exec("CREATE TABLE entrants (id TEXT, name TEXT)"))(b)
	bare := timed(func() {
		tx := kit.Must(db.Begin())(b)
		insert := kit.Must(tx.Prepare("INSERT INTO entrants VALUES (?, ?)"))(b)
		for i, id := range ids {
			kit.Must(insert.Exec(id, fmt.Sprint("Customer ", i)))(b)
		}
		kit.OK(b, tx.Commit())
	})
	_, admin := in.Serve()
	newLottery(admin, "big")
	file := entrantsCSV(ids)
	var pages []time.Duration
	imported := timed(func() {
		run := kit.Call[runner.View](admin, "POST /lotteries/big/lists?column=email&name_column=name", file)
		for ; runner.Active(run.State); time.Sleep(20 * time.Millisecond) {
			pages = append(pages, timed(func() { run = kit.Call[runner.View](admin, "GET /runs/"+run.ID, nil) }))
		}
		kit.Equal(b, "attempts", admin.Await(run).Attempt, 1)
	})
	say("1M rows: bare inserts with no index %.2f s, upload and import %.2f s; the slowest call meanwhile %s", bare.Seconds(), imported.Seconds(), slices.Max(pages).Round(time.Millisecond))
	atMost("time of the import over that of bare inserts", ratio(imported, bare), 2)
	atMost("time of a draw from that list over that of loading", ratio(timed(func() { admin.Await(kit.Call[runner.View](admin, "POST /lotteries/big/draw", nil)) }), load), 3)
}

func BenchmarkDrawFromFile(b *testing.B) {
	in, list, record := kit.Install(b, programs), filepath.Join(b.TempDir(), "list.csv"), filepath.Join(b.TempDir(), "record.json")
	command := func(args ...string) string {
		var memory float64
		took := timed(func() { memory = peakMemory(b, in.Start(in.Scheduler, "", args...)) })
		return fmt.Sprintf("scheduler %s %.2f s and %.0f MB", args[0], took.Seconds(), memory)
	}
	for _, size := range []int{million / 2, 5 * million} {
		kit.OK(b, os.WriteFile(list, []byte("email\n"+strings.Join(addresses(size), "\n")), 0o600))
		say("%d entrants: %s, %s", size, command("draw", "--file", list, "--winners", "100", "--record", record), command("verify", record))
		kit.OK(b, os.Remove(record))
	}
}

// postRate sends requests over 64 connections, and returns how many a second got a status.
func postRate(b *testing.B, status int, request func() *http.Request) float64 {
	const connections, posts = 64, 100_000
	transport := &http.Transport{MaxIdleConnsPerHost: connections}
	var next atomic.Int64
	var posters errgroup.Group
	return posts / timed(func() {
		for range connections {
			posters.Go(func() error {
				for next.Add(1) <= posts {
					response, err := transport.RoundTrip(request())
					if err != nil {
						return err
					}
					body, _ := io.ReadAll(response.Body)
					response.Body.Close()
					if response.StatusCode != status {
						return fmt.Errorf("%s: %s", response.Status, body)
					}
				}
				return nil
			})
		}
		kit.OK(b, posters.Wait())
	}).Seconds()
}

func joinRate(b *testing.B, url, token string) float64 {
	return postRate(b, http.StatusNoContent, func() *http.Request {
		request := kit.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"entrant": "user%d@example.com"}`, rand.Int64()))))(b)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		return request
	})
}

// signUpRate has each sign-up come from another network, through a proxy.
func signUpRate(b *testing.B, url string) float64 {
	return postRate(b, http.StatusSeeOther, func() *http.Request {
		form := fmt.Sprintf("name=Ana&consent=on&key=%d&email=user%d@example.com", rand.Int64(), rand.Int64())
		request := kit.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(form)))(b)
		request.Header = http.Header{"X-Forwarded-For": {fmt.Sprintf("198.18.%d.%d", rand.N(256), rand.N(256))}, "Content-Type": {"application/x-www-form-urlencoded"}}
		return request
	})
}

func BenchmarkSignUps(b *testing.B) {
	_, admin := kit.Install(b, programs).Serve("--trusted-proxy", "127.0.0.1/32")
	newLottery(admin, "joined")
	admin.Want("POST /api/v1/lotteries", `{"name": "signed", "prizes": [{"name": "Prize", "quantity": 100}], "sign_up": true}`)
	l := kit.Call[api.Lottery](admin, "POST /lotteries/signed/publish", `{"public": true}`)
	var joins, signUps float64
	for range 3 {
		joins += joinRate(b, admin.URL+"/api/v1/lotteries/joined/entrants", admin.Token) / 3
		signUps += signUpRate(b, l.PublicURL+"/enter") / 3
	}
	say("A second: %.0f joins through the API, %.0f sign-ups", joins, signUps)
	atLeast("rate of sign-ups over that of joins", signUps/joins, 0.5)
	say("Summing up 300,000 sign-ups: %s", median(3, func() { admin.Want("GET /api/v1/lotteries/signed/sign-ups", nil) }))
}

func BenchmarkReceipts(b *testing.B) {
	_, admin := kit.Install(b, programs).Serve()
	var took []time.Duration
	for _, size := range []int{100, million} {
		name := fmt.Sprint("of", size)
		newLottery(admin, name)
		admin.Await(kit.Call[runner.View](admin, "POST /lotteries/"+name+"/lists?column=email&name_column=name", entrantsCSV(addresses(size))))
		admin.Await(kit.Call[runner.View](admin, "POST /lotteries/"+name+"/draw", nil))
		found := kit.Call[lottery.Found](admin, "GET /lotteries/"+name+"/entrants?q=7@", nil).Entrants
		took = append(took, median(501, func() { admin.Want("GET "+strings.TrimPrefix(found[rand.N(len(found))].Receipt, admin.URL), nil) }))
		say("%d entrants: a receipt %s, the public record %s", size, took[len(took)-1], timed(func() { admin.Want("GET /api/v1/lotteries/"+name+"/public-record", nil) }))
	}
	atMost("time of a receipt among 1M over that among 100", ratio(took[1], took[0]), 3)
}

func BenchmarkJoins(b *testing.B) {
	r, e := kit.StartRedis(b), echo.New()
	pool := redis.NewClient(&redis.Options{Addr: r.Addr, PoolSize: 64})
	defer pool.Close()
	e.POST("/", func(c echo.Context) error {
		var join struct{ Entrant string }
		if err := c.Bind(&join); err != nil {
			return err
		}
		if err := pool.SAdd(ctx, "entrants", join.Entrant).Err(); err != nil {
			return err
		}
		return c.NoContent(http.StatusNoContent)
	})
	peer := httptest.NewServer(e)
	defer peer.Close()
	_, admin := kit.Install(b, programs).Serve()
	newLottery(admin, "open")
	var bare, ours float64
	for range 3 {
		bare += joinRate(b, peer.URL, "") / 3
		ours += joinRate(b, admin.URL+"/api/v1/lotteries/open/entrants", admin.Token) / 3
	}
	say("Joins a second: a bare Echo handler doing SADD %.0f, Steward %.0f", bare, ours)
	atLeast("rate of durable joins over the bare handler's", ours/bare, 0.5)
}
