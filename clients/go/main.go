// This example plays an episode on running services, and then has two answers graded.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	pb "slotproof/v1"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatalf("%v\nCheck that `slotproof serve` runs, and $SLOTPROOF_TOKEN.", err)
	}
}

func run() error {
	oracleAddress := getenv("SLOTPROOF_ORACLE", "127.0.0.1:50051")
	envAddress := getenv("SLOTPROOF_ENV", "127.0.0.1:50052")
	token, err := operatorToken(oracleAddress, envAddress)
	if err != nil {
		return err
	}
	oracleLink, err := dial(oracleAddress)
	if err != nil {
		return err
	}
	defer oracleLink.Close()
	envLink, err := dial(envAddress)
	if err != nil {
		return err
	}
	defer envLink.Close()
	oracle, env := pb.NewOracleServiceClient(oracleLink), pb.NewEpisodeServiceClient(envLink)

	// The agent's calls carry only the episode's token, and never the operator's.
	agent, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	operator := metadata.AppendToOutgoingContext(agent, "authorization", "Bearer "+token)

	difficulty := "easy"
	response, err := oracle.GenerateTask(operator, &pb.GenerateTaskRequest{
		Generator: &pb.GeneratorSettings{Difficulty: &difficulty},
	})
	if err != nil {
		return fmt.Errorf("generating a task: %w", err)
	}
	task := response.Task
	// This stands in for an agent's own search: only the operator can ask for the optimum.
	best := response.Solution.GetMeeting().BestProposals[0]

	opened, err := env.CreateEpisode(operator, &pb.CreateEpisodeRequest{
		Source: &pb.CreateEpisodeRequest_Task{Task: task},
	})
	if err != nil {
		return fmt.Errorf("opening an episode: %w", err)
	}
	if err := play(agent, env, opened.EpisodeToken, best); err != nil {
		return fmt.Errorf("playing: %w", err)
	}
	ended, err := env.EndEpisode(operator, &pb.EndEpisodeRequest{EpisodeId: opened.Episode.EpisodeId})
	if err != nil {
		return fmt.Errorf("ending the episode: %w", err)
	}
	report("played", ended.Episode)

	noSuchRoom := &pb.MeetingProposal{
		DayIndex:        best.DayIndex,
		StartTimeUtc:    best.StartTimeUtc,
		DurationMinutes: best.DurationMinutes,
		RoomId:          "the_roof",
	}
	if err := grade(operator, env, task, best, noSuchRoom); err != nil {
		return fmt.Errorf("grading: %w", err)
	}
	return nil
}

func getenv(variable, fallback string) string {
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		return value
	}
	return fallback
}

// operatorToken is $SLOTPROOF_TOKEN or, for services on this machine, the one in serve's token file.
func operatorToken(addresses ...string) (string, error) {
	if token := getenv("SLOTPROOF_TOKEN", ""); token != "" {
		return token, nil
	}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(strings.TrimPrefix(address, "tls://"))
		if host != "localhost" && !net.ParseIP(host).IsLoopback() && !strings.HasPrefix(address, "unix:/") {
			return "", fmt.Errorf("%s is not on this machine, so it needs SLOTPROOF_TOKEN", address)
		}
	}
	inHome := filepath.Join(os.Getenv("HOME"), ".slotproof", "token")
	token, err := os.ReadFile(getenv("SLOTPROOF_TOKEN_FILE", inHome))
	return strings.TrimSpace(string(token)), err
}

// socketFor names the Unix socket that stands for a loopback port. Any user can take a free port,
// but nobody else can listen in our own folder.
func socketFor(address string) (string, error) {
	host, name, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if host != "127.0.0.1" && host != "localhost" && host != "::1" {
		name = host + "-" + name
	}
	folder := fmt.Sprintf("/tmp/slotproof-%d", os.Geteuid())
	info, err := os.Lstat(folder)
	if err != nil {
		return "", err
	}
	ours := info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
	if !ours || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s is not a folder that only you can open", folder)
	}
	return filepath.Join(folder, name), nil
}

func dial(address string) (*grpc.ClientConn, error) {
	if !strings.HasPrefix(address, "tls://") {
		if getenv("SLOTPROOF_TOKEN", "") == "" && !strings.HasPrefix(address, "unix:") {
			path, err := socketFor(address)
			if err != nil {
				return nil, err
			}
			address = "unix://" + path
		}
		return grpc.Dial(address, grpc.WithInsecure())
	}
	// With no RootCAs, the system's are trusted.
	config := &tls.Config{}
	if path := os.Getenv("SLOTPROOF_TLS_CA"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("SLOTPROOF_TLS_CA: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\uFEFF"))) {
			return nil, fmt.Errorf("SLOTPROOF_TLS_CA: %q holds no PEM certificate", path)
		}
	}
	secure := grpc.WithTransportCredentials(credentials.NewTLS(config))
	return grpc.Dial(strings.TrimPrefix(address, "tls://"), secure)
}

// play reads the briefing, has a window scored, and submits it.
func play(ctx context.Context, env pb.EpisodeServiceClient, token string, window *pb.MeetingProposal) error {
	briefing, err := env.ListTools(ctx, &pb.ListToolsRequest{EpisodeToken: token})
	if err != nil {
		return err
	}
	fmt.Printf("briefed: %d tools, %d turns\n", len(briefing.Tools), briefing.RemainingTurns)
	arguments, err := json.Marshal(map[string]any{
		"day_index":        window.DayIndex,
		"start_time_utc":   window.StartTimeUtc,
		"duration_minutes": window.DurationMinutes,
		"room_id":          window.RoomId,
	})
	if err != nil {
		return err
	}
	for _, tool := range []string{"check_proposal", "submit_window"} {
		turn, err := env.TakeTurn(ctx, &pb.TakeTurnRequest{
			EpisodeToken: token,
			Calls:        []*pb.ToolCall{{Tool: tool, ArgumentsJson: string(arguments)}},
		})
		if err != nil {
			return err
		}
		// A mistake by the agent is a reply whose Ok is false, and never an error.
		fmt.Printf("%s: ok %t, done %t\n", tool, turn.Replies[0].Ok, turn.Done)
	}
	return nil
}

// grade sends a task and answers to it in one message of a stream.
func grade(ctx context.Context, env pb.EpisodeServiceClient, task *pb.Task, answers ...*pb.MeetingProposal) error {
	request := &pb.GradeSubmissionsRequest{Tasks: []*pb.TaskToGrade{{Task: task}}}
	for _, answer := range answers {
		proposal := &pb.Proposal{Family: &pb.Proposal_Meeting{Meeting: answer}}
		request.Submissions = append(request.Submissions, &pb.Submission{
			TaskId: task.GetMeeting().TaskId,
			Answer: &pb.Submission_Proposal{Proposal: proposal},
		})
	}
	stream, err := env.GradeSubmissions(ctx)
	if err != nil {
		return err
	}
	// If the stream has failed, it is Recv that says why.
	_ = stream.Send(request)
	_ = stream.CloseSend()
	response, err := stream.Recv()
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		if result.Error != nil {
			return fmt.Errorf("a bad submission: %s", result.Error.Message)
		}
		report("graded", result.Grade.Episode)
	}
	return nil
}

func report(label string, episode *pb.Episode) {
	// A failed episode has no reward, which is not the same as the 0 that GetReward would give.
	if episode.Reward == nil {
		fmt.Printf("%s: no reward (%s)\n", label, episode.GetEndReason())
		return
	}
	optimum := episode.Metrics["oracle_optimal_score"]
	fmt.Printf("%s: reward %.6f of %.6f\n", label, *episode.Reward, optimum)
	for _, violation := range episode.Violations {
		fmt.Printf("  %s\n", violation.Message)
	}
}
