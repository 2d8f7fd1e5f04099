{% import "screen.css" as css %}
<View className="screen study">
  <Style>
    {{ css.shared() }}
    .study { display: grid; grid-template-columns: minmax(0, 1fr) 400px; gap: 20px; --height: calc(100vh - 200px); }
    .study:not(:has(.pictures img)) { grid-template-columns: minmax(0, 760px); gap: 0; }
    .study .pictures section { display: grid; grid-template-columns: repeat(var(--columns, 1), minmax(0, 1fr)); gap: 8px; }
    .study .pictures:has(figure + figure) { --columns: 2; }
    .study .pictures:has(figure:nth-child(3)) { --height: calc((100vh - 210px) / 2); }
    .study .pictures:has(figure:nth-child(5)) { --columns: 3; }
    .study .pictures figure { position: relative; margin: 0; }
    .study .pictures img { display: block; width: 100%; height: var(--height); object-fit: contain; background: #8882; }
    .study .pictures b { position: absolute; top: 0; left: 0; padding: 4px 9px; font-size: 18px; color: #fff; background: #222; }
    .study .question .lsf-htx-richtext { font-size: 17px; line-height: 1.4; white-space: pre-wrap; }
    .study .hint .lsf-htx-richtext { font-size: 14px; line-height: 1.4; }
    .study .answers { margin: 8px 0; }
    .study .answers label { font-size: 18px; }
    .study .answers .lsf-choices:has(.lsf-choice:nth-child(7)) { display: grid; grid-template-columns: repeat(3, auto); }
    .study .lsf-hint { margin-left: 8px; font-size: 15px; font-weight: 700; top: 0; text-transform: uppercase; color: inherit; }
    .study .feedback, .study .typing { display: none; }
    .study:has(.answers input:checked) .feedback, .study:has(input[name=typed][type=radio]:checked) .typing { display: block; }
    {{ css.tab_to_box("typed") }}
    @media (max-width: 700px) {
      .study { grid-template-columns: minmax(0, 1fr); }
      .study .pictures img { height: auto; max-height: 40vh; }
    }
  </Style>
  <View className="pictures"><HyperText name="pictures" value="$pictures" inline="true" selectionEnabled="false"/></View>
  <View>
    <View className="note"><Text name="note" value="$note"/></View>
    <View className="question"><Text name="question" value="$question"/></View>
    <View className="answers">
      <Choices name="answer" toName="question" value="$options" choice="single-radio" required="true"
               requiredMessage="Press the key of an answer first."/>
    </View>
    <View className="typing">
      <TextArea name="typed" toName="question" rows="1" maxSubmissions="1" editable="true" placeholder="Tab, your answer, Enter"/>
    </View>
    <View className="note feedback"><Text name="feedback" value="$feedback"/></View>
    <View className="hint"><Text name="hint" value="$hint"/></View>
  </View>
</View>
