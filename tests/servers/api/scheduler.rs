use super::{Desk, column};
use crate::support::{eventually, namespace};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;

on_both_stores! {
    a_cron_start_keeps_the_local_time_of_its_zone,
    a_paused_scheduler_fires_nothing_even_after_a_restart,
    paused_intake_refuses_messages_and_takes_commands,
}

fn deploy_timer(desk: &Desk, kind: &str, timer: &str) {
    let model = format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" id="d" targetNamespace="urn:test">
             <process id="tick"><startEvent id="due"><timerEventDefinition><{kind}>{timer}</{kind}></timerEventDefinition>
             </startEvent></process></definitions>"#
    );
    desk.send("POST", "/deployments?file=tick.bpmn", &[], model).json(200);
}

fn ticks(desk: &Desk) -> usize {
    desk.get("/instances?process=tick").as_array().unwrap().len()
}

fn a_cron_start_keeps_the_local_time_of_its_zone(desk: Desk) {
    let berlin = TimeZone::get("Europe/Berlin").unwrap();
    for (month, utc) in [(1, "T08:00:00Z"), (7, "T07:00:00Z")] {
        deploy_timer(&desk, "timeCycle", &format!("CRON_TZ=Europe/Berlin 0 9 15 {month} *"));
        let timers = desk.get("/schedule?starts=true");
        assert_eq!(timers, desk.get("/schedule"));
        assert_eq!(column(&timers, "/kind"), json!(["start"]), "a new version takes the place of the old");
        let due = timers[0]["due"].as_str().unwrap();
        assert!(due.ends_with(utc), "{due}");
        assert_eq!(due.parse::<Timestamp>().unwrap().to_zoned_datetime(berlin.clone()).month(), month);
    }
}

fn a_paused_scheduler_fires_nothing_even_after_a_restart(mut desk: Desk) {
    desk.post("/scheduler/pause", json!({})).json(204);
    deploy_timer(&desk, "timeCycle", "R1/PT0.1S");
    desk.worker.terminate();
    desk.worker.restart();
    eventually("the timer is overdue", || desk.get("/schedule")[0]["overdue"] == true);
    let monitor = desk.get("/monitor");
    assert!(monitor["scheduler_paused"] == true && monitor["overdue_ms"].as_u64() > Some(0), "{monitor}");
    assert_eq!(ticks(&desk), 0);
    desk.post("/scheduler/resume", json!({})).json(204);
    eventually("it has fired", || ticks(&desk) == 1);
}

fn paused_intake_refuses_messages_and_takes_commands(desk: Desk) {
    let id = desk.open(json!({"n": 1, "urgent": false}));
    desk.post("/intake/pause", json!({})).json(204);
    desk.post("/messages", super::close(1)).fails(429, "paused");
    desk.post(&format!("/instances/{id}/suspend"), json!({})).json(200);
    assert_eq!(desk.get("/monitor")["intake_paused"], true);
    desk.post("/intake/resume", json!({})).json(204);
    assert_eq!(desk.publish(super::close(1))["outcome"], "buffered");
}

#[test]
fn a_timer_fires_once_however_many_workers_there_are() {
    let namespace = namespace();
    let owner = Desk::in_redis(&namespace);
    deploy_timer(&owner, "timeCycle", "R3/PT0.2S");
    let others = [Desk::in_redis(&namespace), Desk::in_redis(&namespace)];
    eventually("the cycle has ended", || others[0].get("/schedule") == json!([]));
    // A late worker skips the ticks that it has missed.
    assert!((1..=3).contains(&ticks(&others[1])));
    let before = ticks(&owner);
    deploy_timer(&owner, "timeDate", "2020-01-01T00:00:00+01:00");
    eventually("the date has fired", || owner.get("/schedule") == json!([]));
    assert_eq!(ticks(&others[0]), before + 1);
}
